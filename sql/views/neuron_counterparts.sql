create or replace view neuron_counterparts as
select
    own.topic_set,
    own.run,
    own.model,
    counterparts.layer,
    counterparts.neuron,
    other.run as other_run,
    other.model as other_model,
    counterparts.other_layer,
    counterparts.other_neuron,
    counterparts.similarity,
    counterparts.is_mutual,
    other.explained_share as searched_share,
    coalesce(counterparts.similarity >= 0.2, false) as is_alike
from stored.counterparts
inner join theme_sources() as own using (run_id, source_run_id)
inner join theme_sources() as other
    on other.run_id = counterparts.run_id and other.source_run_id = counterparts.other_run_id;

comment on view neuron_counterparts is 'One row per explained neuron of either model of a `compare`: the most similar neuron of the other.';
comment on column neuron_counterparts.topic_set is 'Name of the set of themes.';
comment on column neuron_counterparts.run is 'The run of `explain` that the neurons are from.';
comment on column neuron_counterparts.model is 'Name of the model.';
comment on column neuron_counterparts.layer is 'Layer, from 0.';
comment on column neuron_counterparts.neuron is 'Index of the neuron in its layer, from 0.';
comment on column neuron_counterparts.other_run is 'The other run of `explain`.';
comment on column neuron_counterparts.other_model is 'Its model.';
comment on column neuron_counterparts.other_layer is 'Layer of the counterpart. NULL if no neuron that was searched shares a word or pattern with it.';
comment on column neuron_counterparts.other_neuron is 'Index of the counterpart in its layer.';
comment on column neuron_counterparts.similarity is 'Cosine, from 0 to 1, over their patterns and the words that they fire on, write and suppress most.';
comment on column neuron_counterparts.is_mutual is 'Whether this neuron is also its counterpart''s counterpart.';
comment on column neuron_counterparts.searched_share is 'Share of the other model''s neurons that were explained, and so searched. Under 1, a better counterpart may be among the rest.';
comment on column neuron_counterparts.is_alike is 'Whether the similarity is 0.2 or more. Every neuron has a nearest one, and under that the two share little.';
