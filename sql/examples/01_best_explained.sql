-- Which neurons are explained best?
select model, layer, neuron, label, round(activation_score, 2) as all_patterns
from neurons
where fire_share > 0.01
order by label_score desc
limit 10
