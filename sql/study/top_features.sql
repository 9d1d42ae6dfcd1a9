-- One row for each of the features of highest Fisher score.
select rank, feature, name, score, family, description
from top_features('train', $count)
join feature_info using (feature, name)
order by rank;
