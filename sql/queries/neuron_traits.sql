-- What tells a neuron from others, for each sign that it fires with. Text serves any tokeniser.
with signs as (
    select layer, neuron, polarity
    from stored.firing
    semi join stored.neuron_labels using (run_id, layer, neuron)
    where run_id = $run_id
),

leading_tokens as (
    select
        model_id, token_pools.path, token_pools.layer, token_pools.neuron, token_pools.polarity,
        unnest(token_ids[:$tokens]) as token_id
    from stored.pools
    inner join stored.runs using (run_id)
    inner join stored.token_pools using (model_id, projection, pool_id)
    where run_id = $run_id
),

traits as (
    select
        signs.*,
        hash(path, leading_tokens.polarity = signs.polarity, lower(trim(token))) as trait
    from signs
    inner join leading_tokens using (layer, neuron)
    inner join stored.tokens using (model_id, token_id)
    where path = 'hi-i' or leading_tokens.polarity = signs.polarity

    union all

    -- Two models class their tokens differently, so a narrow class stands as its first few.
    select
        layer, neuron, polarity,
        unnest(list_transform(
            if(kind = 'class' and len(tokens) <= 500, tokens[:4], [coalesce(text, name)]),
            lambda text: hash('pattern', true, lower(trim(text)))
        ))
    from stored.neuron_patterns
    inner join stored.concepts using (run_id, concept_id)
    semi join signs using (layer, neuron, polarity)
    where run_id = $run_id and weight > 0
)

select layer, neuron, coalesce(list(distinct trait) filter (trait is not null), []) as traits
from signs
left join traits using (layer, neuron, polarity)
group by layer, neuron, polarity
order by layer, neuron, polarity
