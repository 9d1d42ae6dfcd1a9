-- One row per halo with particle IDs: a sample of them, by which its counterparts are found in later runs.
create or replace view members as
select * from $stored_members;
