-- One row per image of `test` and class of `train`: the similarity by the weighted nearest neighbour,
-- with the k highest Fisher scores as weights. Each id's similarities sum to 1.
create or replace macro wnn_similarity(train, test, k) as table
select * from featstore_similarity('wnn', train, test, k);
