-- One row per image, with its 2919 values. SQL lists count from 1: feature 0 is features[1].
create or replace view features as
select $image_columns_beside_features, flatten([$group_columns]) as features
from $stored_images;
