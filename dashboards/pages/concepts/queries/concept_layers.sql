-- By explained layer, the neurons that have a concept among their patterns.
with uses as (
    select layer, neuron, weight, in_label
    from neuron_patterns
    where run = $run and concept_id = $concept_id
)

select
    layer,
    count(distinct neuron) filter (in_label) as labels,
    count(distinct neuron) filter (weight > 0) as raised,
    count(distinct neuron) filter (weight < 0) as lowered
from (select distinct layer from pools where run = $run)
left join uses using (layer)
group by layer
order by layer
