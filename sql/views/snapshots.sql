-- One row per projected snapshot. `record` (JSON) says which files it was, so that no other takes its keys.
create or replace view snapshots as
select * from $stored_snapshots;
