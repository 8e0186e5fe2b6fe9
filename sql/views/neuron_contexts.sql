create or replace view neuron_contexts as
select
    runs.run as verify_run,
    models.model,
    corpora.corpus,
    contexts.layer,
    contexts.neuron,
    contexts.rank,
    contexts.activation,
    contexts.document_id,
    contexts.text_before,
    contexts.token,
    contexts.text_after,
    runs.updated_at as verified_at,
    runs.run,
    'pos' as polarity,
    true as is_strongest,
    false as is_model_written,
    null::varchar[] as tokens,
    null::float[] as activations,
    null::integer as pattern_rank
from stored.neuron_contexts as contexts
inner join stored.runs using (run_id)
inner join stored.models using (model_id)
inner join stored.corpora using (corpus_id)

union all

select
    runs.run,
    models.model,
    corpora.corpus,
    contexts.layer,
    contexts.neuron,
    contexts.rank,
    contexts.activations[peak_place - first_place + 1],
    passages.document_id,
    coalesce(array_to_string(passages.tokens[first_place + 1:peak_place], ''), ''),
    passages.tokens[peak_place + 1],
    coalesce(array_to_string(passages.tokens[peak_place + 2:first_place + len(activations)], ''), ''),
    runs.updated_at,
    runs.run,
    contexts.polarity,
    contexts.is_strongest,
    runs.text_corpus_id is null,
    passages.tokens[first_place + 1:first_place + len(activations)],
    contexts.activations,
    contexts.pattern_rank
from stored.explained_contexts as contexts
inner join stored.passages using (run_id, passage)
inner join stored.runs using (run_id)
inner join stored.models using (model_id)
left join stored.corpora on corpora.corpus_id = runs.text_corpus_id;

comment on view neuron_contexts is 'One row per place where an MLP neuron fired in a run of `explain` or `verify`, at most one from each passage. `explain` keeps the ten strongest of each sign and up to three weaker ones; `verify` keeps the highest.';
comment on column neuron_contexts.verify_run is 'The same as run.';
comment on column neuron_contexts.model is 'Name of the model.';
comment on column neuron_contexts.corpus is 'The corpus whose text the model read. NULL if the model wrote it.';
comment on column neuron_contexts.layer is 'Layer, from 0.';
comment on column neuron_contexts.neuron is 'Index of the neuron in its layer, from 0.';
comment on column neuron_contexts.rank is '1 for the strongest activation of its polarity.';
comment on column neuron_contexts.activation is 'The neuron''s value at the token, as the MLP''s output projection receives it.';
comment on column neuron_contexts.document_id is 'The document, in documents. NULL if the model wrote the text.';
comment on column neuron_contexts.text_before is 'Up to 24 tokens of the passage before the token.';
comment on column neuron_contexts.token is 'The token, with its leading space. The three texts join without anything between them.';
comment on column neuron_contexts.text_after is 'Up to 10 tokens of the passage after it.';
comment on column neuron_contexts.verified_at is 'When the run was last worked on, in UTC. Order by it to pick the latest.';
comment on column neuron_contexts.run is 'The run of `explain` or `verify`.';
comment on column neuron_contexts.polarity is 'The sign of the activation; see neuron_patterns.polarity.';
comment on column neuron_contexts.is_strongest is 'False for the weaker contexts, which are the nearest to 60%, 40% and 20% of the neuron''s peak.';
comment on column neuron_contexts.is_model_written is 'Whether the model wrote this text. It is then no quotation, and can be false or offensive.';
comment on column neuron_contexts.tokens is 'The three texts, token by token. NULL for `verify`.';
comment on column neuron_contexts.activations is 'The activation at each of those tokens. NULL for `verify`.';
comment on column neuron_contexts.pattern_rank is 'The rank in neuron_patterns of the pattern that accounts for it: the one that adds most there, the label''s first, if they add a tenth of the activation. NULL if none does, and for `verify`.';
