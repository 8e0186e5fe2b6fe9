-- For each sign of some neurons, its baselines and weights. A baseline is NULL where nothing can
-- be predicted: an export left the dictionary out, or the label was never scored.
with wanted as (
    select
        unnest($layers::integer[]) as layer,
        unnest($neurons::integer[]) as neuron,
        generate_subscripts($layers::integer[], 1) as place
),

chosen as (
    select run_id, layer, neuron, place
    from explaining_runs($model) as best
    inner join wanted using (layer, neuron)
    inner join stored.runs on runs.run = coalesce($run::varchar, best.run)
    semi join (from stored.models where model = $model) using (model_id)
),

patterns as (
    select
        run_id, layer, neuron, polarity,
        list(concept_id order by rank) as concepts,
        list(weight order by rank) as weights,
        list(coalesce(label_weight, 0) order by rank) as label_weights
    from stored.neuron_patterns
    semi join chosen using (run_id, layer, neuron)
    group by all
),

sides as (
    select
        *,
        run_id in (select run_id from stored.concepts) as has_dictionary,
        bool_or(is_described) over (partition by layer, neuron) as is_scored
    from chosen
    inner join stored.firing using (run_id, layer, neuron)
)

select
    run_id, layer, neuron, polarity,
    if(has_dictionary, baseline, null) as baseline,
    if(has_dictionary and is_scored, label_baseline, null) as label_baseline,
    coalesce(concepts, []) as concepts,
    coalesce(weights, []) as weights,
    coalesce(label_weights, []) as label_weights
from sides
left join patterns using (run_id, layer, neuron, polarity)
order by place, polarity desc
