-- For some MLP neurons of a model, named as in 7.1201, the run that best explains or mines each.
select distinct on (layer, neuron) run, path, layer, neuron
from pools
inner join ranked_runs() using (run, model)
where model = $model and site = 'mlp' and list_contains($neurons::varchar[], layer || '.' || neuron)
order by layer, neuron, rank_per_neuron, path
