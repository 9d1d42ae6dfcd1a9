-- One row per saved run, with all that is needed to repeat it.
create or replace view runs as
select * from $stored_runs;
