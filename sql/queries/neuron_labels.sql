-- The labels of some neurons of a model.
with wanted as (
    select unnest($layers::integer[]) as layer, unnest($neurons::integer[]) as neuron
)

select layer, neuron, label
from neurons
semi join explaining_runs($model) using (run, layer, neuron)
semi join wanted using (layer, neuron)
