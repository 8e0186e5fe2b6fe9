-- Strong written topics of well predicted neurons, which can be read on both sides; then other
-- supported topics, and the most coherent untested ones. A layer's common topics come last.
with best as (
    select
        topic_id,
        if(is_evidence(path, is_supported, strength), strength * coalesce(activation_score, 0.1), null)
            as evidence
    from neuron_topics
    left join neurons using (run, layer, neuron)
    where
        run = $run and polarity = 'pos' and is_stop_topic is not true
        and coalesce(is_supported, rank = 1)
    order by is_repeated, path = 'fires', evidence desc nulls last, npmi desc, topic_id
    limit 500
)

select run, path, layer, neuron, polarity, topic_id, words
from neuron_topics
inner join best using (topic_id)
where run = $run
order by is_repeated, path = 'fires', evidence desc nulls last, npmi desc, topic_id
