-- The concepts of a run that have a word and are among some neuron's patterns, the most named first.
with uses as (
    select
        concept_id,
        count(*) filter (in_label) as labels,
        count(distinct (layer, neuron)) filter (weight > 0) as neurons
    from neuron_patterns
    where run = $run
    group by concept_id
)

select concept_id, kind, name, labels, neurons, count(*) over () as concepts_in_all
from concepts
inner join uses using (concept_id)
where
    run = $run
    and ($kinds::varchar[] is null or list_contains($kinds::varchar[], kind))
    and (
        contains(lower(name), lower($word))
        or list_contains(list_transform(tokens, lambda token: lower(trim(token))), lower($word))
    )
order by labels desc, neurons desc, concept_id
limit $limit
