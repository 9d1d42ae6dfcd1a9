-- One row per image and feature.
-- Each group is a branch with literal bounds, so a filter on `feature` or `name` reads one column.
create or replace view feature_values as
with featstore_rows as not materialized (
    select $image_columns_beside_features, $group_columns
    from $stored_images
),

featstore_catalogue as not materialized (
    select feature, name from featstore.catalogue
)

$group_branches;
