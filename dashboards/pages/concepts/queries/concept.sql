-- One concept, with the concepts that it is made of.
select
    concept_id, kind, name, tokens,
    (
        select coalesce(list(struct_pack(concept_id, name) order by concept_id), [])
        from concepts
        where run = $run and list_contains(whole.parts, concept_id)
    ) as parts
from concepts as whole
where run = $run and concept_id = $concept_id
