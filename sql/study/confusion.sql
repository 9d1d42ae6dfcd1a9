-- One row per run, true label and predicted class, with the success rates of the label and of the run.
select
    $keys,
    label,
    class,
    count,
    mean_similarity,
    normalised_similarity,
    sum(count * (label = class)::int) over own / sum(count) over own as class_accuracy,
    sum(count * (label = class)::int) over whole / sum(count) over whole as accuracy
from cells
window own as (partition by $keys, label), whole as (partition by $keys)
order by all;
