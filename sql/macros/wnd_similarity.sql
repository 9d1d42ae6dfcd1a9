-- One row per image of `test` and class of `train`: the similarity by weighted neighbour distances,
-- with the k highest Fisher scores as weights. Each id's similarities sum to 1.
create or replace macro wnd_similarity(train, test, k) as table
select * from featstore_similarity('wnd', train, test, k);
