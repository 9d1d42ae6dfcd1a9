-- One row per feature group: an algorithm applied to one transform of the image.
select family, algorithm, transform, feature_group, min(feature) as first_feature, count(*) as n
from feature_info
group by all
order by first_feature;
