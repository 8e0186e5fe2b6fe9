-- A row if a topic or a pattern of the run holds any of $words. It stops at the first.
with candidates as (
    select run_id, 'fires' as path, layer, polarity
    from stored.neuron_patterns
    semi join concepts_matching($run, $words::varchar[], $any_word, null) using (run_id, concept_id)

    union all

    select run_id, path, layer, polarity
    from (select run_id, path, layer, polarity, unnest(words) as word from stored.neuron_topics)
    where path <> 'random' and word in (select unnest($words::varchar[]))
)

select true
from candidates
where
    run_id = (select run_id from stored.runs where run = $run)
    and ($paths::varchar[] is null or list_contains($paths::varchar[], path))
    and ($layers::integer[] is null or list_contains($layers::integer[], layer))
    and ($polarity::varchar is null or polarity = $polarity::varchar)
limit 1
