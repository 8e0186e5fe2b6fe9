-- Those of $words that any of a run's patterns matches.
select coalesce(list_distinct(flatten(list(matched))), [])
from concepts_matching($run, $words::varchar[], $any_word, null)
semi join stored.neuron_patterns using (run_id, concept_id)
