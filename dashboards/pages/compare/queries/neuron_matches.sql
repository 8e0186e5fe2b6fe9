-- For each topic of a neuron that is not weak, the topics of another model's run that are most like it.
select
    topic_id_a, words_a,
    run_b as run, path_b as path, layer_b as layer, neuron_b as neuron, polarity_b as polarity,
    topic_id_b as topic_id, words_b as words, shared_words,
    strength_b as strength, is_supported_b as is_supported,
    is_evidence(path_b, is_supported_b, strength_b) as is_evidence,
    count(*) over (partition by topic_id_a) as matches_in_all
from neuron_matches
where
    run_a = $run and layer_a = $layer and neuron_a = $neuron and run_b = $other
    and list_contains($paths::varchar[], path_a) and is_supported_a is not false
qualify row_number() over (
    partition by topic_id_a
    order by
        is_supported_b is not true, path_b <> path_a, shared_words desc, strength_b desc, topic_id_b
) <= $limit
order by
    topic_id_a, is_supported is not true, path <> path_a, shared_words desc, strength desc, topic_id
