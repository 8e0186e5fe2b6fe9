-- Where an MLP neuron fired most, by the run of `verify` that read most. Those of `explain` have tokens.
select neuron_contexts.*
from neuron_contexts
inner join runs on runs.run = neuron_contexts.verify_run
where neuron_contexts.model = $model and layer = $layer and neuron = $neuron and tokens is null
qualify dense_rank() over (
    order by tokens_read(parameters, report) desc, verified_at desc, verify_run
) = 1
order by rank
