-- The neurons of one layer, each with one topic. Supported topics come first, and those that
-- the layer repeats come last.
with best as (
    select distinct on (neuron)
        run, path, layer, neuron, polarity, topic_id, words,
        npmi, p_value, q_value, layer_share, is_stop_topic, is_coherent, is_repeated,
        strength, is_supported
    from neuron_topics
    where
        run = $run and path = $path and layer = $layer and polarity = $polarity
        and is_stop_topic is not true
    order by neuron, is_supported is not true, is_repeated, rank
)

select best.*, effects.* exclude (topic_id), count(*) over () as neurons_in_all
from best
left join latest_effects($run) as effects using (topic_id)
order by is_supported is not true, is_repeated, npmi desc, neuron
limit $limit
