-- The topics that hold any of $words. Supported ones come first, and what a neuron promotes comes
-- before what it suppresses. Then more of the words, strength, and a neuron's own topics decide.
with matches as (
    select topics.*
    from topics_holding($run, $words::varchar[]) as topics
    inner join models using (model)
    where
        ($paths::varchar[] is null or list_contains($paths::varchar[], path))
        and ($layers::integer[] is null or list_contains($layers::integer[], layer))
        and ($polarity::varchar is null or polarity = $polarity::varchar)
    -- No block follows the last layer, so there a path that ends in c repeats the one in i.
    qualify layer < models.layers - 1 or row_number() over (
        partition by site, layer, neuron, polarity, list_sort(words) order by path desc
    ) = 1
)

select
    run, model, path, site, layer, neuron, polarity, topic_id,
    words, matched, npmi, p_value, q_value, layer_share, is_stop_topic, is_optimal,
    effects.* exclude (topic_id), is_coherent, is_repeated, strength, is_supported,
    is_evidence(path, is_supported, strength) as is_evidence
from matches
left join latest_effects($run) as effects using (topic_id)
order by
    is_supported is not true,
    path <> 'fires' and polarity = 'neg',
    len(matched) desc,
    case when is_supported then strength end desc,
    is_stop_topic is true,
    is_repeated,
    npmi desc,
    topic_id
limit $limit
