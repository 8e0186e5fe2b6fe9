-- What `compare` has compared, the latest first.
with pairs as (
    select distinct topic_set, run, model, other_run, other_model, searched_share
    from neuron_counterparts
)

select pairs.*, (runs.report -> 'caveats')::varchar[] as caveats
from pairs
inner join topic_sets using (topic_set)
inner join runs on runs.run = topic_sets.run
left join (select distinct topic_set, run_a from theme_differences) using (topic_set)
order by runs.updated_at desc, pairs.run is distinct from run_a, pairs.run
