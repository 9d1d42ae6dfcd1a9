-- One row per simulation, model, redshift and halo. Masses are in Msun/h, lengths in comoving Mpc/h.
-- `counterpart` is equal for the same physical halo in every run.
create or replace view haloes as
select * from $stored_haloes;
