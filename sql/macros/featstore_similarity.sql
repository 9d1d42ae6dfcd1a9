-- One row per image of `test` and class of `train`, by the method 'wnd' or 'wnn' on the k best-scoring columns.
create or replace macro featstore_similarity(method, train, test, k) as table
with featstore_train as materialized (
    select id, label, dense_rank() over (order by label) - 1 as class_number
    from query_table(train)
    where label is not null and id is not null
),

featstore_test as materialized (
    select id, label, row_number() over (order by id) - 1 as test_number
    from (select distinct id, label from query_table(test))
    where id is not null
),

featstore_classes as (
    select class_number, any_value(label) as class, count(*) over () as n_classes
    from featstore_train
    group by class_number
),

featstore_list as materialized (
    select featstore_compare(
        method,
        list(id order by id, class_number),
        list(class_number order by id, class_number),
        (select list(id order by test_number) from featstore_test),
        k::bigint
    ) as similarities
    from featstore_train
),

featstore_values as (
    select generate_subscripts(similarities, 1) - 1 as place, unnest(similarities) as similarity
    from featstore_list
)

select id, label, class, similarity
from featstore_test
cross join featstore_classes
join featstore_values on place = test_number * n_classes + class_number
order by place;
