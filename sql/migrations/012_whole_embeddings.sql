-- Whether a vector is of all of its document, or only of the start that the model reads at once.
alter table stored.document_embeddings add column is_whole boolean default false;
