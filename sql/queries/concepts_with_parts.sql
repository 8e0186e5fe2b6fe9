-- Some concepts of some runs, and all that they are made of.
with recursive needed as (
    select unnest($runs::integer[]) as run_id, unnest($concepts::integer[]) as concept_id

    union

    select run_id, unnest(parts)
    from needed
    inner join stored.concepts using (run_id, concept_id)
)

select run_id, concept_id, kind, name, token_ids, parts, low, high
from stored.concepts
semi join needed using (run_id, concept_id)
order by run_id, concept_id
