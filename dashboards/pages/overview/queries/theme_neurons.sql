-- The neurons of a theme, each with its strongest topic in it, the strongest first.
with strongest as (
    select distinct on (layer, neuron) run, layer, neuron, topic_id, strength
    from neuron_themes
    where
        topic_set = $topic_set and run = $run and theme_id = $theme_id and side = $side
        and layer = coalesce($layer::integer, layer)
    order by layer, neuron, strength desc, topic_id
),

shown as (
    select topic_id, count(*) over () as neurons_in_all
    from strongest
    order by strength desc, topic_id
    limit $limit
)

select
    run, path, layer, neuron, polarity, topic_id, words, strength, is_supported, is_coherent,
    layer_share, is_repeated, effects.* exclude (topic_id), label,
    is_evidence(path, is_supported, strength) as is_evidence,
    neg_fire_share is not null as is_gated, neurons_in_all
from neuron_topics
inner join shown using (topic_id)
inner join neurons using (run, layer, neuron)
left join latest_effects($run) as effects using (topic_id)
where run = $run
order by strength desc, topic_id
