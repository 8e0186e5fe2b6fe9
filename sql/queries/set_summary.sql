-- One set, scored on its source corpus.
select topic_set_summary.*, stability, corpora.documents, corpora.has_documents
from topic_set_summary
inner join corpora using (corpus)
left join topic_set_stability using (topic_set)
where topic_set = ? and corpus = source_corpus
