-- The explained neurons of one layer, by the score of their labels.
select run, 'fires' as path, layer, neuron, label, label_score
from neurons
where run = $run and layer = $layer
order by label_score desc nulls last, activation_score desc nulls last, neuron
limit $limit
