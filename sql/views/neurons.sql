create or replace view neurons as
select
    runs.run,
    models.model,
    firing.layer,
    firing.neuron,
    labels.label,
    firing.activation_score,
    firing.token_score,
    firing.fire_share,
    firing.peak as max_activation,
    moments.spread as logit_spread,
    moments.kurtosis as logit_kurtosis,
    labels.top_tokens,
    labels.bottom_tokens,
    labels.is_predicted,
    labels.is_peaked,
    negative.activation_score as neg_activation_score,
    negative.token_score as neg_token_score,
    negative.fire_share as neg_fire_share,
    0 - negative.peak as min_activation,
    corpora.corpus,
    runs.text_corpus_id is null as is_model_written,
    coalesce(firing.label_score, negative.label_score) as label_score,
    case when firing.is_described then 'pos' when negative.is_described then 'neg' end
        as label_polarity,
    case when negative.is_described then negative.label_baseline else firing.label_baseline end
        as label_baseline,
    firing.baseline,
    negative.baseline as neg_baseline,
    moments.spread_ratio as logit_spread_ratio
from stored.firing
inner join stored.runs on runs.run_id = firing.run_id
inner join stored.models on models.model_id = runs.model_id
left join stored.corpora on corpora.corpus_id = runs.text_corpus_id
inner join stored.logit_moments as moments
    on moments.run_id = firing.run_id
    and moments.layer = firing.layer
    and moments.neuron = firing.neuron
left join stored.neuron_labels as labels
    on labels.run_id = firing.run_id and labels.layer = firing.layer and labels.neuron = firing.neuron
left join stored.firing as negative
    on negative.run_id = firing.run_id
    and negative.layer = firing.layer
    and negative.neuron = firing.neuron
    and negative.polarity = 'neg'
where firing.polarity = 'pos';

comment on view neurons is 'One row per MLP neuron that a run of `explain` has explained.';
comment on column neurons.run is 'Name of the run.';
comment on column neurons.model is 'Name of the model.';
comment on column neurons.layer is 'Layer, from 0.';
comment on column neurons.neuron is 'Index of the neuron in its layer, from 0.';
comment on column neurons.label is 'What it fires on and what it writes, put together by rule from what passed a test, with label_score. NULL until the run is finished.';
comment on column neurons.activation_score is 'Correlation between what all its pos patterns predict and its activation, cut at 0, over all tokens of held-out text. NULL if it never fires there.';
comment on column neurons.token_score is 'The same for a table with every token''s mean: the best possible score from single tokens.';
comment on column neurons.fire_share is 'Share of the text''s tokens at which its activation is above 0.';
comment on column neurons.max_activation is 'Its highest activation on the text, or 0 if it never fires.';
comment on column neurons.logit_spread is 'How far it moves the logits at all: their standard deviation over the vocabulary for an activation of 1, before the final norm divides by the length of the residual stream.';
comment on column neurons.logit_kurtosis is 'Kurtosis of those logits; 3 for a normal distribution. It is high where a few tokens stand out.';
comment on column neurons.top_tokens is 'The ten tokens that a positive activation promotes most.';
comment on column neurons.bottom_tokens is 'The ten that it suppresses most.';
comment on column neurons.is_predicted is 'Whether the label''s patterns predict it well enough to quote. If not, the label begins with "mostly unexplained".';
comment on column neurons.is_peaked is 'Whether logit_kurtosis is above that of 99% of random directions, so that its top or bottom tokens mean something even with no topic.';
comment on column neurons.neg_activation_score is 'activation_score of the neg patterns, against how far the activation is below 0. NULL, like the other neg columns, unless the MLP is gated or the neuron hardly rises above 0.';
comment on column neurons.neg_token_score is 'token_score of the negative side.';
comment on column neurons.neg_fire_share is 'Share of the tokens at which its activation is below 0.';
comment on column neurons.min_activation is 'Its lowest activation on the text.';
comment on column neurons.corpus is 'The corpus whose text the run read. NULL if the model wrote it.';
comment on column neurons.is_model_written is 'Whether the model wrote the text that the scores are from.';
comment on column neurons.label_score is 'The same correlation as activation_score, from only the patterns that the label names, for label_polarity. 0 if it names none. NULL if the neuron never fires on held-out text, and in runs of format 11.';
comment on column neurons.label_polarity is 'The sign that the label describes.';
comment on column neurons.label_baseline is 'What the label''s patterns are added to.';
comment on column neurons.baseline is 'What the weights of its pos patterns are added to.';
comment on column neurons.neg_baseline is 'The same for its neg patterns.';
comment on column neurons.logit_spread_ratio is 'logit_spread over that of a random direction of the same length. Under a third in the last layer, the neuron changes the model''s confidence and hardly its choice.';
