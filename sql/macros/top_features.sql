-- One row for each of the k features of highest Fisher score. Ties go to the lower index.
create or replace macro top_features(train, k) as table
select feature, name, score, row_number() over (order by score desc, feature) as rank
from fisher_scores(train)
qualify rank <= if(k > 0 and k < 1, error('k is a number of features, not a fraction.'), k::bigint)
order by rank;
