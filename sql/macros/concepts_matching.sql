create or replace macro concepts_matching(run_name, wanted_words, any_word, phrase) as table
with dictionary as (
    from stored.concepts
    where run_id = (select run_id from stored.runs where run = run_name)
),

members as (
    select concept_id, name, len(tokens) as size, unnest(tokens) as token
    from dictionary
    where kind = 'class'
),

direct as (
    select
        concept_id, regexp_extract_all(lower(text), any_word) as matched, 1 as size,
        coalesce(regexp_matches(lower(text), phrase::varchar), false) as is_phrase,
        false as is_kind
    from dictionary
    where regexp_matches(lower(text), any_word)

    union all

    select concept_id, list(distinct lower(trim(token))), size, false, false
    from members
    where lower(trim(token)) in (select unnest(wanted_words))
    group by concept_id, size

    union all

    select
        concept_id,
        list_intersect(wanted_words, [kind] || case
            when kind = 'position' then ['positions', 'positional']
            when kind = 'repetition' then ['repeat', 'repeats', 'repeated']
            when contains(name, 'brackets') then ['bracket', 'brackets', 'parentheses']
            else ['quote', 'quotes', 'quotation']
        end) as matched,
        1, false, true
    from dictionary
    where kind in ('position', 'repetition', 'enclosure') and len(matched) > 0
),

-- A pair holds on the tokens of its first part.
in_pairs as (
    select pairs.concept_id, direct.matched, direct.size, false, false
    from dictionary as pairs
    inner join direct on direct.concept_id = pairs.parts[1]
    where pairs.kind = 'pair'
)

select run_id, coalesce(text, name) as text, name, matches.*
from (from direct union all from in_pairs) as matches
inner join dictionary using (concept_id);

comment on macro table concepts_matching is 'The concepts of one run that hold on any of a list of lower-case words, or are of a kind that one names, such as position or brackets. any_word is a regular expression for one of the words, and phrase for all in order, or NULL. size counts the tokens of a class.';
