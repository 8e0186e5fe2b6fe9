-- The topics of one set with their scores and shares, the largest first.
with shares as (
    select topic_id, documents, share
    from topic_shares
    where topic_set = $topic_set
)

select
    topics.* exclude (method),
    scores.corpus,
    scores.npmi,
    scores.c_v,
    scores.coverage,
    shares.documents,
    shares.share,
    if(corpora.has_documents, corpora.documents, null) as corpus_documents
from topics
inner join topic_sets using (topic_set)
inner join corpora on corpora.corpus = topic_sets.source_corpus
inner join topic_coherence as scores using (topic_set, topic_id)
left join shares using (topic_id)
where topic_set = $topic_set and scores.corpus = $corpus
order by topic_id = -1, shares.documents desc nulls last, scores.npmi desc nulls last, topic_id
