-- The runs that hold a neuron, or any neuron of some paths or layers, the best first.
select run, kind, model
from ranked_runs(on_paths := $paths, in_layers := $layers, with_neuron := $neuron)
where is_holder
order by rank
