"""Editing a copy of an explained warehouse, since a random model has next to no real findings."""

import json


def edit(warehouse, statement, parameters=None):
    with warehouse._database.write() as connection:
        connection.execute(statement, parameters)


def support_nothing(warehouse):
    edit(warehouse, "update stored.topic_marks set strength_q_value = 0.9")


def plant_topic(warehouse, place, words, strength, is_supported=True):
    """Rewrite the first topic of a pool (path, layer, neuron, polarity), and return its id."""
    query = "from neuron_topics where (path, layer, neuron, polarity, rank) = (?, ?, ?, ?, 1)"
    [topic_id] = warehouse.sql(query, list(place))["topic_id"].to_pylist()
    if words is not None:
        statement = "update stored.neuron_topics set words = ? where topic_id = ?"
        edit(warehouse, statement, [words.split(), topic_id])
    statement = (
        "update stored.topic_marks set strength = ?, strength_q_value = ? where topic_id = ?"
    )
    edit(warehouse, statement, [strength, 0.001 if is_supported else 0.9, topic_id])
    return topic_id


def plant_concept(warehouse, text, kind="phrase"):
    """Add a concept to the one run's dictionary, and return its id. A class is a list."""
    [number] = warehouse.sql("select max(concept_id) + 1 from concepts")[0].to_pylist()
    is_class = isinstance(text, list)
    name = (
        "words like " + "/".join(text)
        if is_class
        else json.dumps(text.strip(" "), ensure_ascii=False)
    )
    row = ["class", name, None, text] if is_class else [kind, name, text, [text]]
    statement = """
        insert into stored.concepts
        select distinct run_id, ?, ?, ?, ?, [], ?, [], 0, 0 from stored.concepts
    """
    edit(warehouse, statement, [number, *row])
    return number


def plant_pattern(warehouse, layer, neuron, text, share=0.5, is_predicted=True):
    """Rewrite a neuron's first pattern, and give it a score of 0.5."""
    where = f"where layer = {layer} and neuron = {neuron}"
    statement = f"""
        update stored.neuron_patterns set concept_id = ?, share = ?, weight = 1, label_weight = 1
        {where} and rank = 1
    """
    number = text if isinstance(text, int) else plant_concept(warehouse, text)
    edit(warehouse, statement, [number, share])
    edit(warehouse, f"update stored.neuron_labels set is_predicted = ? {where}", [is_predicted])
    edit(warehouse, f"update stored.firing set activation_score = 0.5 {where}")


def plant_text(warehouse, token):
    """Make every token of every passage this one."""
    statement = "update stored.passages set tokens = list_transform(tokens, lambda own: ?::varchar)"
    edit(warehouse, statement, [token])


def make_gated(warehouse):
    """Give every neuron a negative side that mirrors its positive one."""
    for table in ("firing", "neuron_patterns", "explained_contexts"):
        edit(warehouse, f"delete from stored.{table} where polarity = 'neg'")
    for table, changes in {
        "firing": ", false as is_described, null as label_score",
        "neuron_patterns": f", {plant_concept(warehouse, ' minus')} as concept_id",
        "explained_contexts": ", list_transform(activations, lambda own: -own) as activations",
    }.items():
        mirrored = f"select * replace ('neg' as polarity{changes}) from stored.{table}"
        edit(warehouse, f"insert into stored.{table} {mirrored}")


def make_unfinished(warehouse):
    edit(warehouse, "update stored.runs set status = 'unfinished'")
    for table in ("topic_marks", "pool_marks", "neuron_labels"):
        edit(warehouse, f"delete from stored.{table}")
