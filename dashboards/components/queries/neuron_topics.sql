-- A neuron's topics on some paths, each pool's supported ones first, with what `verify` found.
select * exclude (model), is_evidence(path, is_supported, strength) as is_evidence
from neuron_topics
left join latest_effects($run) using (topic_id)
where
    run = $run and layer = $layer and neuron = $neuron and list_contains($paths::varchar[], path)
order by path, polarity desc, case when is_supported then strength end desc nulls last, rank
