-- One explained neuron in one row: its row of neurons, and lists of all else that is known of it.
with patterns as (
    select
        list(
            struct_pack(
                polarity, rank, token_ids, text, weight, share, kind, concept_id, name, in_label
            )
            order by polarity desc, rank
        ) as patterns
    from neuron_patterns
    where run = $run and layer = $layer and neuron = $neuron
),

contexts as (
    select
        list(
            struct_pack(
                polarity, rank, is_strongest, activation, text_before, token, text_after,
                is_model_written, document_id, tokens, activations, pattern_rank
            )
            order by polarity desc, rank
        ) as contexts
    from neuron_contexts
    where run = $run and layer = $layer and neuron = $neuron
),

solved as (
    select
        list(
            struct_pack(
                path, polarity, topic_id, rank, words, strength, strength_q_value, is_supported, npmi,
                is_evidence := is_evidence(path, is_supported, strength)
            )
            order by path, polarity desc, is_supported is not true, strength desc nulls last, rank
        ) as topics
    from neuron_topics
    where run = $run and layer = $layer and neuron = $neuron
),

own_pools as (
    select list(distinct path order by path) as paths
    from pools
    where run = $run and layer = $layer and neuron = $neuron
)

select
    neurons.*,
    neurons.neg_fire_share is not null as is_gated,
    runs.status as run_status,
    runs.report ->> 'warning' as run_warning,
    neurons.layer / models.layers as depth,
    coalesce(patterns.patterns, []) as patterns,
    coalesce(contexts.contexts, []) as contexts,
    coalesce(solved.topics, []) as topics,
    own_pools.paths
from neurons
inner join runs using (run)
inner join models on models.model = neurons.model
cross join patterns
cross join contexts
cross join solved
cross join own_pools
where neurons.run = $run and neurons.layer = $layer and neurons.neuron = $neuron
