-- A seeded sample of the passages that a model wrote, from the first run that kept any.
with first_run as (
    select min(runs.run_id) as run_id
    from stored.runs
    inner join stored.models using (model_id)
    semi join stored.passages using (run_id)
    where models.model = $model and runs.text_corpus_id is null
)

select token_ids
from stored.passages
semi join first_run using (run_id)
order by md5(passage || $seed), passage
limit $count
