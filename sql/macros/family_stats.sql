-- One row per feature group: a summary of its Fisher scores over `train` (id, label).
create or replace macro family_stats(train) as table
with featstore_family_scores as (
    select feature, score from fisher_scores(train)
)

select * from group_stats('featstore_family_scores');
