-- One row per saved run, test image and class.
create or replace view predictions as
select * from $stored_predictions;
