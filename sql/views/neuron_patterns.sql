create or replace view neuron_patterns as
select
    runs.run,
    models.model,
    patterns.layer,
    patterns.neuron,
    patterns.polarity,
    patterns.rank,
    case when concepts.text is null then [] else concepts.token_ids end as token_ids,
    coalesce(concepts.text, concepts.name) as text,
    patterns.weight,
    patterns.share,
    concepts.kind,
    patterns.concept_id,
    concepts.name,
    patterns.label_weight is not null as in_label,
    patterns.label_weight
from stored.neuron_patterns as patterns
inner join stored.concepts using (run_id, concept_id)
inner join stored.runs using (run_id)
inner join stored.models using (model_id);

comment on view neuron_patterns is 'One row per pattern of an explained neuron: a concept and a weight, at most 30 for each sign. At a position, the predicted activation is the neuron''s baseline plus the weights of the patterns that hold, cut at 0.';
comment on column neuron_patterns.run is 'Name of the run.';
comment on column neuron_patterns.model is 'Name of the model.';
comment on column neuron_patterns.layer is 'Layer, from 0.';
comment on column neuron_patterns.neuron is 'Index of the neuron in its layer, from 0.';
comment on column neuron_patterns.polarity is 'The sign of the activation that it predicts. neg is for a gated MLP, and for a neuron that works in the dip of its activation function.';
comment on column neuron_patterns.rank is '1 for the highest share.';
comment on column neuron_patterns.token_ids is 'The tokens of a token or a phrase, in the order of the text. Empty for other kinds: see concepts.';
comment on column neuron_patterns.text is 'Their text, with its leading space. For other kinds, the name.';
comment on column neuron_patterns.weight is 'What it adds to the prediction where it holds. Under 0, it holds the neuron back. For neg, the prediction is how far the activation is below 0.';
comment on column neuron_patterns.share is 'Its part of the variance that the neuron''s patterns of this sign explain together.';
comment on column neuron_patterns.kind is 'The concept''s kind; see concepts.';
comment on column neuron_patterns.concept_id is 'The concept, in concepts.';
comment on column neuron_patterns.name is 'The concept, in plain words.';
comment on column neuron_patterns.in_label is 'Whether the neuron''s label names it. At most five are named, all of one sign.';
comment on column neuron_patterns.label_weight is 'Its weight when the label''s patterns predict alone, after neurons.label_baseline. NULL if the label does not name it.';
