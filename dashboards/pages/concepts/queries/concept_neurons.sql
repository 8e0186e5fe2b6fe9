-- The neurons that have a concept among their patterns, by the share of their variance that it explains.
with uses as (
    select distinct on (layer, neuron)
        run, layer, neuron, polarity, weight, share, in_label, label,
        share * greatest(if(polarity = 'pos', activation_score, neg_activation_score), 0) ** 2
            as explained
    from neuron_patterns
    inner join neurons using (run, layer, neuron)
    where run = $run and concept_id = $concept_id and layer = coalesce($layer::integer, layer)
    order by layer, neuron, explained desc
)

select *, count(*) over () as neurons_in_all
from uses
order by explained desc nulls last, layer, neuron
limit $limit
