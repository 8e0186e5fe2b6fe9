-- A label names only what passed a test, and says so where nothing did.
insert into stored.neuron_labels by name
with sides as (
    select layer, neuron, polarity, peak, label_score as score
    from stored.firing
    where run_id = $run_id and is_described
),

strongest_contexts as (
    select layer, neuron, polarity, pattern_rank as rank, count(*) as contexts
    from stored.explained_contexts
    where run_id = $run_id and is_strongest
    group by all
),

-- Two classes can have one name, and positions that differ only in their bound share a clause.
named as (
    select
        layer,
        neuron,
        if(kind in ('token', 'class', 'phrase', 'repetition', 'pair'), 'on ', '') as lead,
        if(kind = 'position', regexp_replace(name, '[0-9]+', '#'), name) as wording,
        list_sort(list(try_cast(regexp_extract(name, '[0-9]+') as integer)) filter (kind = 'position'))
            as bounds,
        lead || coalesce(replace(wording, '#', array_to_string(bounds, '/')), wording) as clause,
        coalesce(sum(contexts), 0) as contexts,
        max(label_weight / peak) as height,
        min(rank) as rank
    from neuron_patterns
    inner join sides using (layer, neuron, polarity)
    left join strongest_contexts using (layer, neuron, polarity, rank)
    where run = $run and in_label
    group by layer, neuron, lead, wording
),

-- A common concept can explain much variance with a faint activation, and must not lead.
clause_lists as (
    select
        layer,
        neuron,
        sum(contexts) as accounted,
        concat_ws(
            ', and ',
            string_agg(clause, ', ' order by contexts desc, rank) filter (not is_faint),
            'faintly ' || string_agg(clause, ', ' order by rank) filter (is_faint)
        ) as patterns
    from (select *, height < 0.08 and contexts = 0 as is_faint from named)
    group by layer, neuron
),

context_counts as (
    select layer, neuron, polarity, sum(contexts) as contexts
    from strongest_contexts
    group by all
),

written_topics as (
    select layer, neuron, polarity, array_to_string(words[:3], ', ') as words
    from neuron_topics
    where run = $run and path = 'hi-i' and is_supported
    qualify row_number() over (
        partition by layer, neuron, polarity order by strength desc, topic_id
    ) = 1
),

extreme_tokens as (
    select
        model_id, token_pools.layer, token_pools.neuron, token_pools.polarity,
        -- Whether the highest thousandth of the logits lies further from the median than the lowest.
        logit_quantiles[-2] + logit_quantiles[2] >= 2 * logit_quantiles[11] as is_top_longer,
        generate_subscripts(token_ids[:10], 1) as rank,
        unnest(token_ids[:10]) as token_id
    from stored.pools
    inner join stored.runs using (run_id)
    inner join stored.token_pools using (model_id, projection, pool_id)
    where run_id = $run_id and pools.path = 'hi-i'
),

tails as (
    select
        layer,
        neuron,
        is_top_longer,
        list(token order by rank) filter (polarity = 'pos') as top_tokens,
        list(token order by rank) filter (polarity = 'neg') as bottom_tokens,
        list(quote_token(token) order by rank) filter ((polarity = 'pos') = is_top_longer) as tail
    from extreme_tokens
    inner join stored.tokens using (model_id, token_id)
    group by layer, neuron, is_top_longer
),

random_directions as (
    select quantile_cont(kurtosis, 0.99) as high_kurtosis
    from (select unnest(kurtoses) as kurtosis from stored.direction_draws where run_id = $run_id)
),

moments as (
    select
        layer, neuron, spread, kurtosis > high_kurtosis as is_peaked,
        -- No block reads what the last layer writes. If the logits hardly see it either, it only
        -- lengthens the residual stream, by which the last norm divides them all.
        layer = layers - 1 and spread_ratio < 1 / 3 as changes_confidence
    from stored.logit_moments
    inner join stored.runs using (run_id)
    inner join stored.models using (model_id)
    cross join random_directions
    where run_id = $run_id
),

findings as (
    select
        sides.*,
        -- Patterns can follow a neuron's faint activity well, and still miss where it fires most.
        coalesce(score >= 0.3 and score + accounted / contexts >= 0.8, false) as is_predicted,
        if(sides.polarity = 'neg', 'fires negative ', 'fires ') as verb,
        clause_lists.patterns,
        moments.changes_confidence,
        -- With a negative activation, a neuron writes its neg pool.
        written.words as written_words,
        suppressed.words as suppressed_words,
        moments.is_peaked,
        tails.is_top_longer = (sides.polarity = 'pos') as is_tail_written,
        list_filter(tails.tail, lambda token, place: list_position(tails.tail, token) = place) as tail,
        if(moments.spread > 0, tails.top_tokens, []) as top_tokens,
        if(moments.spread > 0, tails.bottom_tokens, []) as bottom_tokens
    from sides
    inner join moments using (layer, neuron)
    inner join tails using (layer, neuron)
    left join clause_lists using (layer, neuron)
    left join context_counts using (layer, neuron, polarity)
    left join written_topics as written using (layer, neuron, polarity)
    left join written_topics as suppressed
        on suppressed.layer = sides.layer
        and suppressed.neuron = sides.neuron
        and suppressed.polarity <> sides.polarity
),

clauses as (
    select
        *,
        case
            when peak = 0 then 'never fired on this text'
            when score is null then 'mostly unexplained: it never fired on held-out text'
            when patterns is null then 'mostly unexplained: no pattern predicts it'
            when is_predicted then verb || if(score < 0.5, 'in part ', '') || patterns
            else 'mostly unexplained: in part it ' || verb || patterns
        end || if(score is null, '', printf(' (score %.2f)', score)) as fires,
        case
            when changes_confidence then 'changes the model''s confidence, and hardly its choice'
            when written_words is not null then 'writes words like ' || written_words
            when suppressed_words is not null then 'suppresses words like ' || suppressed_words
            when is_peaked
                then if(is_tail_written, 'writes ', 'suppresses ') || array_to_string(tail[:3], ', ')
            else 'writes nothing clear'
        end as writes
    from findings
)

select
    $run_id as run_id, layer, neuron, fires || '; ' || writes as label,
    is_predicted, is_peaked, top_tokens, bottom_tokens
from clauses
order by layer, neuron
