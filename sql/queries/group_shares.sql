-- How many documents of each label (where column_name is NULL), and of each value of a kept column
-- without dates, have a topic as their strongest. A NULL topic_id stands for no topic.
-- So that no one's documents can be picked out, a group needs $least of them, and a column is left
-- out if its values average fewer, as ids do. Only the 20 largest groups of a column are given.
with members as (
    select null as column_name, label as value, document_id
    from documents
    where corpus = $corpus

    union all

    select name, value, document_id
    from document_columns
    where corpus = $corpus and name not in (
        select name from document_columns where corpus = $corpus and date is not null
    )
),

cells as (
    select column_name, value, topic_id, count(*) as documents
    from members
    left join (from document_main_topics where topic_set = $topic_set) using (document_id)
    group by all
),

groups as (
    select
        column_name,
        value,
        sum(documents)::bigint as group_documents,
        sum(group_documents) over by_column::bigint as all_documents
    from cells
    group by column_name, value
    window by_column as (partition by column_name)
    qualify
        count(*) over by_column > 1
        and avg(if(value is null, null, group_documents)) over by_column >= $least
        and group_documents >= $least
        and row_number() over (partition by column_name order by group_documents desc, value) <= 20
)

select cells.column_name, cells.value, topic_id, documents, group_documents, all_documents
from cells
inner join groups
    on groups.column_name is not distinct from cells.column_name
    and groups.value is not distinct from cells.value
order by cells.column_name nulls first, try_cast(cells.value as double), cells.value, topic_id
