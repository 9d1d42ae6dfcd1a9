-- One row per image: its keys, what was done to it, and the user's own columns.
create or replace view images as
select $image_columns
from $stored_keys;
