-- One row per true label and class, from a table of `similarities` (id, label, class, similarity).
-- `count` is the number of ids for which that class comes first; ties go to the first class in order.
create or replace macro confusion(similarities) as table
with featstore_votes as materialized (
    select
        label,
        class,
        similarity,
        row_number() over (partition by id, label order by similarity desc, class) = 1 as is_predicted
    from query_table(similarities)
    where label is not null
),

featstore_cells as (
    select label, class, count(*) filter (is_predicted) as count, avg(similarity) as mean_similarity
    from featstore_votes
    group by label, class
)

select
    *,
    mean_similarity / nullif(max(mean_similarity) filter (class = label) over (partition by label), 0)
        as normalised_similarity
from featstore_cells
order by label, class;
