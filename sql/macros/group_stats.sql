-- One row per feature group: a summary of any table of `scores` (feature, score).
create or replace macro group_stats(scores) as table
select
    family,
    feature_group,
    count(*) as n,
    avg(score) as mean,
    min(score) as min,
    max(score) as max,
    stddev_pop(score) as std
from (select feature, score from query_table(scores))
join featstore.catalogue using (feature)
group by family, feature_group
order by mean desc, feature_group;
