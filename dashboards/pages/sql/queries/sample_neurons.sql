-- Neurons to filter the largest views by: of each run, a few of one layer that have topics.
select distinct on (run) run, layer, min(neuron, 5) as neuron
from (select distinct run, layer, neuron from pools where topic_count > 0 and path <> 'random')
group by run, layer
order by run, layer desc
