-- One row per feature: its Fisher score over the rows of `train` (id, label) that have a label.
create or replace macro fisher_scores(train) as table
with featstore_fisher_rows as materialized (
    select id, dense_rank() over (order by label) - 1 as class
    from query_table(train)
    where label is not null and id is not null
),

featstore_fisher_list as materialized (
    select featstore_score_features(list(id order by id, class), list(class order by id, class)) as scores
    from featstore_fisher_rows
),

featstore_fisher_scores as (
    select generate_subscripts(scores, 1) - 1 as feature, unnest(scores) as score
    from featstore_fisher_list
)

select feature, name, score
from featstore_fisher_scores
join featstore.catalogue using (feature)
where score is not null
order by feature;
