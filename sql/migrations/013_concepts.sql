-- A run's dictionary, numbered from 0. solve/concepts.py has the rule of each kind.
-- text is what a token or a phrase spells, and NULL for other kinds.
create table stored.concepts (
    run_id integer not null,
    concept_id integer not null,
    kind varchar not null,
    name varchar not null,
    text varchar,
    token_ids integer[] not null,
    tokens varchar[] not null,
    parts integer[] not null,
    low integer not null,
    high integer not null
);

-- Until now a pattern was one to three tokens. Each distinct one becomes a concept.
insert into stored.concepts
with phrases as (
    select run_id, token_ids, any_value(text) as text
    from stored.neuron_patterns
    group by run_id, token_ids
),

places as (
    select *, unnest(token_ids) as token_id, generate_subscripts(token_ids, 1) as place
    from phrases
)

select
    run_id,
    row_number() over (partition by run_id order by token_ids) - 1,
    if(len(token_ids) = 1, 'token', 'phrase'),
    to_json(coalesce(nullif(trim(text, ' '), ''), text))::varchar,
    text,
    token_ids,
    list(token order by place),
    [],
    0,
    0
from places
left join stored.runs using (run_id)
left join stored.tokens using (model_id, token_id)
group by run_id, token_ids, text;

-- The rank of the pattern that accounts for a context's peak, or NULL if none does.
alter table stored.explained_contexts add column pattern_rank integer;

update stored.explained_contexts as contexts
set pattern_rank = longest.pattern_rank
from (
    with endings as (
        select
            run_id, layer, neuron, polarity, rank,
            token_ids[peak_place + 2 - length:peak_place + 1] as token_ids
        from stored.explained_contexts
        inner join stored.passages using (run_id, passage)
        cross join (values (1), (2), (3)) as lengths (length)
        where length <= peak_place + 1
    )

    select
        run_id, layer, neuron, polarity, endings.rank,
        arg_max(patterns.rank, len(token_ids)) as pattern_rank
    from endings
    inner join stored.neuron_patterns as patterns using (run_id, layer, neuron, polarity, token_ids)
    group by all
) as longest
where
    contexts.run_id = longest.run_id
    and contexts.layer = longest.layer
    and contexts.neuron = longest.neuron
    and contexts.polarity = longest.polarity
    and contexts.rank = longest.rank;

alter table stored.neuron_patterns rename to longest_matches;

-- label_weight is its weight when the label's patterns predict alone, or NULL if it is not one.
create table stored.neuron_patterns (
    run_id integer not null,
    layer integer not null,
    neuron integer not null,
    polarity varchar not null,
    rank integer not null,
    concept_id integer not null,
    weight float not null,
    share float not null,
    label_weight float
);

-- The longest match used to win. A sum gives the same, once each weight has lost that of its
-- longest stored suffix. Those labels were never scored, so they get no patterns of their own.
insert into stored.neuron_patterns
select
    own.run_id, own.layer, own.neuron, own.polarity, own.rank, concepts.concept_id,
    own.weight - coalesce(shorter.weight, shortest.weight, 0), own.share, null
from stored.longest_matches as own
inner join stored.concepts on concepts.run_id = own.run_id and concepts.token_ids = own.token_ids
left join stored.longest_matches as shorter
    on shorter.run_id = own.run_id
    and shorter.layer = own.layer
    and shorter.neuron = own.neuron
    and shorter.polarity = own.polarity
    and shorter.token_ids = own.token_ids[2:]
left join stored.longest_matches as shortest
    on shortest.run_id = own.run_id
    and shortest.layer = own.layer
    and shortest.neuron = own.neuron
    and shortest.polarity = own.polarity
    and shortest.token_ids = own.token_ids[3:]
order by own.run_id, own.layer, own.neuron, own.polarity, own.rank;

drop table stored.longest_matches;

-- The label describes one sign of a neuron, and only that has a label_score.
alter table stored.firing add column baseline float default 0;
alter table stored.firing add column is_described boolean default false;
alter table stored.firing add column label_baseline float default 0;
alter table stored.firing add column label_score double;

-- spread, over that of a random direction of the same length.
alter table stored.logit_moments add column spread_ratio double;

-- A conversation is read after the opening of the chat template, and not after the start token.
alter table stored.passages add column is_conversation boolean default false;
