-- One row per halo of known mass. Each run is cut into n bins of equal count; bin 1 holds the heaviest.
create or replace macro mass_bins(n) as table
select
    model,
    redshift,
    halo,
    ntile(n) over (
        partition by simulation, model, redshift
        order by mass desc, halo
    ) as mass_bin,
    simulation
from haloes
where mass is not null;
