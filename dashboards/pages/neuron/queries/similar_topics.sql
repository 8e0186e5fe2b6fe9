-- The other neurons whose topics share the most words with this one, supported ones first.
with best as (
    -- Ids first: carrying every candidate's words through the sort takes twice as long.
    select topic_id, shared_words
    from similar_topics($run, $topic_id, $run)
    where shared_words >= 2 and not (site = $site and layer = $layer and neuron = $neuron)
    order by is_supported is not true, shared_words desc, npmi desc, topic_id
    limit $limit
)

select
    run, path, layer, neuron, polarity, topic_id, words, shared_words,
    npmi, p_value, q_value, layer_share, is_stop_topic, is_coherent, is_repeated, strength, is_supported,
    is_evidence(path, is_supported, strength) as is_evidence,
    effects.* exclude (topic_id)
from neuron_topics
inner join best using (topic_id)
left join latest_effects($run) as effects using (topic_id)
where run = $run
order by is_supported is not true, shared_words desc, npmi desc, topic_id
