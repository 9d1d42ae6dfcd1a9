-- One row per class and kind: its 5 test images most similar to it, and its 5 of most even similarities.
with scores as (
    select
        id,
        label,
        max(similarity) filter (class = label) as own_similarity,
        var_pop(similarity) as variance,
        first(class order by similarity desc, class) as predicted
    from similarities
    group by id, label
    having own_similarity is not null
),

ranks as (
    select
        kind,
        scores.*,
        row_number() over (
            partition by kind, label
            order by case kind when 'prototype' then -own_similarity else variance end, variance, id
        ) as rank
    from scores, (values ('prototype'), ('ambiguous')) as kinds(kind)
)

select kind, ranks.label, rank, id, images.halo, images.source, predicted, own_similarity, variance
from ranks
join images using (id)
where rank <= 5
order by kind desc, ranks.label, rank;
