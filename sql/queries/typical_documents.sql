-- The documents that a topic accounts for most, with one of any that have the same words. With a
-- NULL $topic_id, those of each topic, among the documents that have it as their strongest.
-- One rare word can give a short document all of a fitted weight, so the topic's words count too.
with wordings as (
    select document_id, hash(word_ids) as wording
    from stored.documents
    inner join stored.corpora using (corpus_id)
    where corpus = $corpus and is_ready
),

weights as (
    select topic_set, topic_id, document_id, weight, basis
    from document_topics
    where topic_set = $topic_set and topic_id = coalesce($topic_id, topic_id)
    qualify row_number() over (partition by document_id order by weight desc, topic_id) = 1
),

different as (
    select topic_set, topic_id, basis, min(document_id) as document_id, max(weight) as weight
    from weights
    inner join wordings using (document_id)
    group by topic_set, topic_id, basis, wording
),

heaviest as (
    select *
    from different
    qualify
        row_number() over (partition by topic_id order by weight desc, document_id)
        <= greatest(100, $documents)
),

candidates as (
    select heaviest.*, label, text, lower(text) as lowered, topics.words[:20] as words
    from documents
    inner join heaviest using (document_id)
    inner join topics using (topic_set, topic_id)
    where corpus = $corpus
),

counted as (
    select *, len(list_filter(words, lambda word: contains(lowered, word))) as held
    from candidates
)

select
    topic_id,
    row_number() over (
        partition by topic_id
        order by if(basis = 'fitted', weight * held, weight) desc, held desc, document_id
    ) as rank,
    document_id,
    label,
    weight,
    basis,
    text
from counted
qualify rank <= $documents
order by topic_id, rank
