-- One row per run and class: its success rate, the class that it is most often mistaken for,
-- and its share of the run's wrong predictions.
with errors as (
    select *, count * (label != class)::int as wrong from cells
),

as_truth as (
    select
        $keys,
        label,
        sum(count)::int as class_images,
        sum(count - wrong) / sum(count) as class_accuracy,
        first(class order by wrong desc, class) filter (wrong > 0) as mistaken_for,
        max(wrong) as mistaken
    from errors
    group by all
),

as_prediction as (
    select
        $keys,
        class as label,
        sum(wrong) / nullif(sum(sum(wrong)) over (partition by $keys), 0) as wrong_share
    from errors
    group by $keys, class
)

select * from as_truth join as_prediction using ($keys, label)
order by all;
