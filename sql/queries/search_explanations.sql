-- The explained neurons whose topics or patterns hold any of $words, a row each, with its best such
-- topic. $any_word and $phrase are regular expressions for one of the words and for all in order.
with explained as (
    select *, neg_fire_share is not null as is_gated
    from neurons
    where
        run = $run
        and ($layers::integer[] is null or list_contains($layers::integer[], layer))
        and (not $is_merged or (layer, neuron) in (
            select (layer, neuron)
            from explaining_runs((select model from runs where run = $run))
            where run = $run
        ))
),

topic_matches as materialized (
    select * exclude (word_set)
    from topics_holding($run, $words::varchar[])
),

matches as (
    select
        layer, neuron, path, polarity, matched, topic_id, strength,
        is_evidence(path, is_supported, strength) as is_telling,
        null as text, null as name, null as share, false as is_phrase
    from topic_matches

    union all

    select
        layer, neuron, 'fires', polarity, matched, null, null,
        -- A class such as "long words" holds nearly any word, and so says little of one.
        size <= 500,
        text, name, share / sqrt(greatest(size / 4, 1)),
        is_phrase or (is_kind and label_weight is not null)
    from stored.neuron_patterns
    inner join concepts_matching($run, $words::varchar[], $any_word, $phrase)
        using (run_id, concept_id)
    where weight > 0
),

-- A pattern is evidence where the neuron's label predicts it. A gated neuron fires with either
-- sign, so it promotes both of its pools. A neuron is judged by its best kind of match alone.
judged as (
    select
        matches.*,
        coalesce(is_telling and (topic_id is not null or is_predicted), false) as has_evidence,
        path <> 'fires' and polarity = 'neg' and not is_gated as is_suppressed,
        -- About how much of the neuron's variance on held-out text this pattern explains.
        share * greatest(if(polarity = 'pos', activation_score, neg_activation_score), 0) ** 2
            as variance_share
    from matches
    inner join explained using (layer, neuron)
    where
        ($paths::varchar[] is null or list_contains($paths::varchar[], path))
        and ($polarity::varchar is null or polarity = $polarity::varchar)
    qualify rank() over (partition by layer, neuron order by has_evidence desc, is_suppressed) = 1
),

-- Words that no topic can hold, such as "the", would fill the list with neurons for those alone.
content_words as (
    select coalesce(list(distinct word), []) as content_words
    from stored.word_tokens
    inner join stored.runs using (run_id)
    where run = $run and word in (select unnest($words::varchar[]))
),

by_neuron as (
    select
        layer,
        neuron,
        has_evidence,
        is_suppressed,
        bool_or(is_phrase) as is_phrase,
        flatten(list(matched)) as found,
        first(
            struct_pack(topic_id, path, polarity)
            order by topic_id is null, len(matched) desc, strength desc nulls last, share desc, topic_id
        ) as best,
        list(text order by is_phrase desc, share desc, text) filter (text is not null) as patterns,
        list(name order by is_phrase desc, share desc, text) filter (text is not null) as names,
        len(list_intersect(found, any_value(content_words))) as content_count,
        -- Of the patterns, those with the phrase count, or else those with a content word, or all.
        coalesce(
            sum(variance_share) filter (is_phrase),
            sum(variance_share) filter (list_has_any(matched, content_words)),
            if(content_count = 0, sum(variance_share), null),
            0
        ) as pattern_variance,
        -- Patterns that predict a neuron perfectly count like a topic of 10 standard deviations.
        10 * sqrt(pattern_variance) + if(bool_or(is_phrase), 0, coalesce(max(strength), 0)) as weight
    from judged
    cross join content_words
    group by layer, neuron, has_evidence, is_suppressed
),

ranked as (
    select
        by_neuron.*,
        -- Compared from the left, here and between the results of several runs.
        [has_evidence, not is_suppressed, is_phrase, content_count, weight]::double[] as relevance
    from by_neuron
    order by relevance desc, layer, neuron
    limit $limit
)

select
    explained.run, explained.model, ranked.best.path as path, 'mlp' as site,
    ranked.layer, ranked.neuron, ranked.best.polarity as polarity, topics.topic_id, topics.words,
    list_filter($words::varchar[], lambda word: list_contains(ranked.found, word)) as matched,
    topics.npmi, topics.p_value, topics.q_value, topics.layer_share, topics.is_stop_topic,
    topics.is_optimal, effects.* exclude (topic_id), topics.is_coherent, topics.is_repeated,
    topics.strength, topics.is_supported,
    is_evidence(topics.path, topics.is_supported, topics.strength) as is_evidence,
    explained.label, coalesce(ranked.patterns, []) as patterns,
    explained.activation_score, explained.is_predicted, explained.is_gated,
    explained.label_score, coalesce(ranked.names, []) as pattern_names, ranked.relevance
from ranked
inner join explained using (layer, neuron)
left join topic_matches as topics on topics.topic_id = ranked.best.topic_id
left join latest_effects($run) as effects on effects.topic_id = ranked.best.topic_id
order by ranked.relevance desc, ranked.layer, ranked.neuron
