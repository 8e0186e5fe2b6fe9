-- The neuron whose label predicts it best, among those that fire often enough for a steady score.
select model, layer || '.' || neuron as name
from neurons
where run = $run
order by fire_share >= 0.01 desc, label_score desc nulls last, layer, neuron
limit 1
