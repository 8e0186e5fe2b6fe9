create or replace view concepts as
select
    runs.run,
    models.model,
    concepts.concept_id,
    concepts.kind,
    concepts.name,
    concepts.token_ids,
    concepts.tokens,
    concepts.parts,
    concepts.low,
    concepts.high
from stored.concepts
inner join stored.runs using (run_id)
inner join stored.models using (model_id);

comment on view concepts is 'One row per concept in the dictionary of a run of `explain`. A concept is true or false at each position of a text, by the tokens up to there. All neurons of the run share them.';
comment on column concepts.run is 'Name of the run.';
comment on column concepts.model is 'Name of the model.';
comment on column concepts.concept_id is 'Unique in the run, from 0.';
comment on column concepts.kind is 'token or class: the token is one of token_ids. phrase: the text so far ends with them. position: low to high tokens have passed since the start, or since the part last held. repetition: the last low tokens also ended at one of the high positions before. enclosure: from a token of the first part up to one of the second. after or context: the part held at low or more of the high positions before. pair: both parts hold.';
comment on column concepts.name is 'In plain words, as labels have it. A class of like tokens is named by its commonest and most typical.';
comment on column concepts.token_ids is 'The members of a class, or the tokens of a phrase in order. Empty for a kind that has parts.';
comment on column concepts.tokens is 'Their texts, each with its leading space.';
comment on column concepts.parts is 'The concept_id of each concept that it is made of.';
comment on column concepts.low is 'See kind.';
comment on column concepts.high is 'See kind.';
