"""Queries for the first rows of a view."""

from topicscope.dashboards.components.reading import fetch, literal
from topicscope.warehouse.rows import Row


def first_rows(view: Row) -> list[str]:
    """Queries to try in turn, until one has rows.

    A view that asks for a filter would be computed whole before its first row, so it gets one.
    """
    columns = {field["name"].removesuffix("_a"): field["name"] for field in view["fields"]}
    samples: list[Row] = []
    if "Filter" in (view["comment"] or ""):
        found = fetch("sample_sets") if "topic_set" in columns else fetch("sample_neurons")
        samples = found.rows
    filters = (
        " and ".join(_test(columns[key], value) for key, value in sample.items() if key in columns)
        for sample in samples
    )
    clauses = [f"where {each}\n" for each in filters] or [""]
    return [f"select *\nfrom {view['name']}\n{clause}limit 20" for clause in clauses]


def _test(column: str, value: object) -> str:
    if isinstance(value, list):
        return f"{column} in ({', '.join(map(literal, value))})"
    return f"{column} = {literal(value)}"
