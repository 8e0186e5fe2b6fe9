create or replace macro explaining_runs(model_name) as table
select layer, neuron, first(run order by label is null, rank_per_neuron) as run
from neurons
inner join ranked_runs(['explain']) using (run, model)
where model = model_name
group by layer, neuron;

comment on macro table explaining_runs is 'One row per explained neuron of a model: the run that `show`, `search`, `find` and `trace` read it from. Join it to neurons to see each neuron once.';
