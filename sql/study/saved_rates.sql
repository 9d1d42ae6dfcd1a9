-- One row per run, as the study saved it. The macros alone cannot repeat these runs.
select $keys, accuracy
from points
join runs using (run)
order by all;
