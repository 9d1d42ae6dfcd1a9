-- One row per saved classifier. `arrays` holds its numbers as an .npz file.
create or replace view classifiers as
select * from $stored_classifiers;
