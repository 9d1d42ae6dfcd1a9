-- One row per feature, in the order of the vector.
create or replace view feature_info as
select feature, name, family, algorithm, transform, feature_group, description
from featstore.catalogue;
