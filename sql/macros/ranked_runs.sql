create or replace macro ranked_runs(
    kinds := ['explain', 'mine', 'zstm'], on_paths := null, in_layers := null, with_neuron := null
) as table
with run_pools as (
    select
        pools.run_id, pools.path, pools.layer, pools.neuron,
        -- Pools get their marks, and topics their verdicts, as a run ends.
        pool_marks.pool_id is not null as is_finished,
        (on_paths is null or list_contains(on_paths::varchar[], path))
        and (in_layers is null or list_contains(in_layers::integer[], layer))
        and (with_neuron is null or neuron = with_neuron::integer) as is_asked
    from stored.pools
    left join stored.pool_marks using (run_id, pool_id)
    where path <> 'random' and polarity = 'pos'
),

sizes as (
    select
        run_id,
        count(*) filter (is_finished) as all_pools,
        count(*) filter (is_asked) as asked_pools,
        count(*) filter (is_asked and is_finished) as finished_pools,
        count(distinct path) filter (is_asked and on_paths is not null) as asked_paths,
        count(distinct (layer, neuron))
            filter (is_asked and is_finished and site_of(path) = 'mlp') as mlp_neurons
    from run_pools
    group by run_id
),

candidates as (
    select
        runs.run, runs.kind, runs.status, models.model, sizes.* exclude (run_id),
        coalesce(asked_pools > 0, false) as is_holder,
        coalesce(mlp_neurons / (models.layers * models.mlp_size), 0) as mlp_share,
        tokens_read(runs.parameters, runs.report) as tokens,
        -- The order of runs that hold the same neurons.
        row_number() over (
            order by
                list_position(kinds, runs.kind),
                case when runs.kind = 'explain' then tokens else 0 end desc,
                all_pools desc, runs.status <> 'complete', runs.updated_at desc, runs.run_id desc
        ) as rank_per_neuron
    from stored.runs
    left join stored.models using (model_id)
    left join sizes using (run_id)
    where list_contains(kinds, runs.kind)
),

with_models as (
    select
        *,
        max(case when kind = 'explain' then mlp_share else 0 end) over (partition by model)
            as explained_share
    from candidates
)

select
    run, kind, model, is_holder, mlp_share, tokens, rank_per_neuron,
    row_number() over (
        order by
            is_holder desc, asked_paths desc, explained_share desc, mlp_share desc,
            case when mlp_share = 0 then finished_pools else 0 end desc, rank_per_neuron
    ) as rank
from with_models;

comment on macro table ranked_runs is 'The runs of some kinds, ranked as every command and page chooses one when none is named. Those that hold any of the neurons asked for (is_holder) come first, then those with more of the paths asked for, the most fully explained model, and the run that has finished the largest share of its MLP neurons. Between equals, rank_per_neuron decides: the order of kinds, more text, the larger run, the latest.';
