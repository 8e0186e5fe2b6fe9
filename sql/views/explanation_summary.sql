create or replace view explanation_summary as
with strongest as (
    select
        run,
        layer,
        neuron,
        max(strength) filter (path = 'fires') as fires,
        max(strength) filter (path = 'hi-i' and polarity = 'pos') as writes
    from neuron_topics
    where is_supported
    group by run, layer, neuron
)

select
    neurons.run,
    neurons.model,
    neurons.layer,
    count(*) as neurons,
    avg(neurons.activation_score) as activation_score,
    avg(neurons.token_score) as token_score,
    avg(neurons.is_predicted::integer) as predicted_share,
    count(strongest.fires) / count(*) as fires_topic_share,
    median(strongest.fires) as fires_strength,
    count(strongest.writes) / count(*) as writes_topic_share,
    avg(neurons.is_peaked::integer) as peaked_share,
    avg(neurons.label_score) as label_score
from neurons
left join strongest using (run, layer, neuron)
where neurons.label is not null
group by neurons.run, neurons.model, neurons.layer;

comment on view explanation_summary is 'One row per run of `explain` and layer: how much of it is explained. Neurons count once a run that holds them has finished.';
comment on column explanation_summary.run is 'Name of the run.';
comment on column explanation_summary.model is 'Name of the model.';
comment on column explanation_summary.layer is 'Layer, from 0.';
comment on column explanation_summary.neurons is 'Explained neurons.';
comment on column explanation_summary.activation_score is 'Mean held-out score of their pos patterns.';
comment on column explanation_summary.token_score is 'Mean of the best possible score from single tokens.';
comment on column explanation_summary.predicted_share is 'Share of the neurons whose label can be quoted; see neurons.is_predicted.';
comment on column explanation_summary.fires_topic_share is 'Share with a supported topic on the path fires.';
comment on column explanation_summary.fires_strength is 'Median over those of the strongest one''s strength.';
comment on column explanation_summary.writes_topic_share is 'Share that promote a supported topic: path hi-i, polarity pos.';
comment on column explanation_summary.peaked_share is 'Share whose top or bottom tokens stand out; see neurons.is_peaked.';
comment on column explanation_summary.label_score is 'Mean held-out score of their labels alone.';
