-- How many documents of each period have a topic as their strongest, for each kept column of dates.
-- A NULL topic_id stands for no topic. Periods with fewer than $least documents are left out.
with dated as (
    select name as column_name, document_id, date::date as day
    from document_columns
    where corpus = $corpus and date is not null
),

candidates as (
    select
        column_name,
        period,
        days,
        date_trunc(period, min(day)) as first_start,
        count(*) as dated_documents,
        count(distinct date_trunc(period, day)) as filled_steps,
        period = 'year'
        or (max(day) - min(day) <= 50 * days and dated_documents >= $least * filled_steps) as fits
    from (select column_name, day from dated)
    cross join (
        values ('day', 1), ('week', 7), ('month', 30), ('quarter', 91), ('year', 365)
    ) as periods (period, days)
    group by column_name, period, days
),

-- The most detail that fits in about 50 steps, by the longest period that gives it. So a column of
-- years goes by year.
chosen as (
    select *
    from candidates
    where fits
    qualify row_number() over (partition by column_name order by filled_steps desc, days desc) = 1
),

cells as (
    select
        column_name,
        period,
        date_trunc(period, day)::date as period_start,
        date_sub(period, first_start, date_trunc(period, day)) as step,
        topic_id,
        count(*) as documents,
        dated_documents
    from dated
    inner join chosen using (column_name)
    left join (from document_main_topics where topic_set = $topic_set) using (document_id)
    group by all
)

select
    cells.*,
    sum(cells.documents) over (partition by column_name, step)::bigint as period_documents,
    corpora.documents - dated_documents as undated
from cells
inner join corpora on corpora.corpus = $corpus
qualify period_documents >= $least
order by column_name, period_start, topic_id
