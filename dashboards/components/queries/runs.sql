-- The runs of some kinds, the best first.
select
    run, kind, model, corpus, status, parameters, report,
    source, weights_hash, layers, residual_size, mlp_size
from runs
inner join (select run, rank from ranked_runs($kinds)) using (run)
left join models using (model)
order by rank
