-- One row per feature group: a summary of its Fisher scores.
select * from family_stats('train');
