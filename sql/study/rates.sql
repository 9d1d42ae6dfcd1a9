-- One row per run: the share of its test images that are classified rightly.
select
    $keys,
    sum(count)::int as n_test,
    sum(count * (label = class)::int) / sum(count) as accuracy
from cells
group by all
order by all;
