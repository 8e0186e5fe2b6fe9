create or replace macro latest_effects(run_name) as table
select
    topic_id, is_verified, positions,
    add_effect, add_low, add_high, remove_effect, follow_share, follow_share_elsewhere,
    is_reversed, verify_run
from topic_effects
inner join (select run as verify_run, tokens_read(parameters, report) as tokens from runs)
    using (verify_run)
where run = run_name
qualify row_number() over (
    partition by topic_id order by is_verified is null, tokens desc, verified_at desc
) = 1;

comment on macro table latest_effects is 'The main columns of topic_effects for one mining run, from the run of verify that read the most text, or the latest of those, among the runs that could measure each topic.';
