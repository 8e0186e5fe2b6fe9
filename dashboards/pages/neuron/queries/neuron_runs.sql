-- The runs that hold an MLP neuron: this one, then the best.
select run, kind, min(path) as path
from pools
inner join ranked_runs(in_layers := [$layer], with_neuron := $neuron) using (run, model)
where model = $model and site = 'mlp' and layer = $layer and neuron = $neuron
group by run, kind, rank
order by run <> $run, rank
