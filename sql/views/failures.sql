-- One row per input that could not be read when it was last tried.
create or replace view failures as
select * from $stored_failures;
