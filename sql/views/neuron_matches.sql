create or replace view neuron_matches as
-- The two sides share no subquery, which DuckDB would compute whole, before any filter.
-- Naming the other model makes the join an equality, so no model is compared with itself.
with asked as (
    select *, unnest(words) as word
    from (
        select neuron_topics.*, models.model as other_model
        from neuron_topics
        inner join stored.models on models.model <> neuron_topics.model
    )
),

topic_words as (
    select *, unnest(words) as word
    from neuron_topics
)

select
    a.run as run_a,
    a.model as model_a,
    a.path as path_a,
    a.layer as layer_a,
    a.neuron as neuron_a,
    a.polarity as polarity_a,
    a.topic_id as topic_id_a,
    a.words as words_a,
    b.run as run_b,
    b.model as model_b,
    b.path as path_b,
    b.layer as layer_b,
    b.neuron as neuron_b,
    b.polarity as polarity_b,
    b.topic_id as topic_id_b,
    b.words as words_b,
    count(*) as shared_words,
    a.strength as strength_a,
    a.is_supported as is_supported_a,
    b.strength as strength_b,
    b.is_supported as is_supported_b
from asked as a
inner join topic_words as b on b.word = a.word and b.model = a.other_model
group by all
having 2 * count(*) >= least(len(words_a), len(words_b));

comment on view neuron_matches is 'One row per two topics, in different models, that share at least half their words; in both orders. Filter one side to a neuron or a few. A topic that one neuron fires on (path fires) can match one that the other writes.';
comment on column neuron_matches.run_a is 'Run of the first topic.';
comment on column neuron_matches.model_a is 'Model of the first topic.';
comment on column neuron_matches.path_a is 'Path of the first topic.';
comment on column neuron_matches.layer_a is 'Layer of the first topic.';
comment on column neuron_matches.neuron_a is 'Neuron of the first topic.';
comment on column neuron_matches.polarity_a is 'Polarity of the first topic.';
comment on column neuron_matches.topic_id_a is 'Id of the first topic.';
comment on column neuron_matches.words_a is 'Words of the first topic.';
comment on column neuron_matches.run_b is 'Run of the second topic.';
comment on column neuron_matches.model_b is 'Model of the second topic.';
comment on column neuron_matches.path_b is 'Path of the second topic.';
comment on column neuron_matches.layer_b is 'Layer of the second topic.';
comment on column neuron_matches.neuron_b is 'Neuron of the second topic.';
comment on column neuron_matches.polarity_b is 'Polarity of the second topic.';
comment on column neuron_matches.topic_id_b is 'Id of the second topic.';
comment on column neuron_matches.words_b is 'Words of the second topic.';
comment on column neuron_matches.shared_words is 'Words in both topics.';
comment on column neuron_matches.strength_a is 'Strength of the first topic, as in neuron_topics.';
comment on column neuron_matches.is_supported_a is 'Whether the first topic passed its test. NULL where no test was made.';
comment on column neuron_matches.strength_b is 'Strength of the second topic, as in neuron_topics.';
comment on column neuron_matches.is_supported_b is 'Whether the second topic passed its test. NULL where no test was made.';
