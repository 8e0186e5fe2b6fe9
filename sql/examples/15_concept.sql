-- Which neurons use a concept, and in which layers?
select run, layer, count(*) as neurons, list(neuron order by share desc)[:5] as most
from neuron_patterns
where name = 'inside brackets' and weight > 0
group by run, layer
order by run, layer
