"""Write the pages that follow from the code: python -m docs.generate"""

import inspect
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer.main

import topicscope
from topicscope import Warehouse, sql
from topicscope.cli import app
from topicscope.ingest.engine.settings import Parameter, Settings
from topicscope.warehouse.database import Database

FOLDER = Path(__file__).parent
NOTICE = "<!-- Written by `make docs`. Edit the source, not this page. -->"


def pages() -> dict[str, str]:
    parts = {"commands.md": _commands(), "python.md": _python(), "sql.md": _sql()}
    return {name: "\n\n".join([NOTICE, *blocks]) + "\n" for name, blocks in parts.items()}


def commands(group: Any = None, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every command, by its words after `topicscope`."""
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{prefix}{name} ")
        else:
            yield prefix + name, command


def functions() -> dict[str, Any]:
    found = inspect.getmembers(Warehouse, inspect.isfunction)
    methods = {f"Warehouse.{name}": method for name, method in found if not name.startswith("_")}
    plain = {name: getattr(topicscope, name) for name in topicscope.__all__ if name.islower()}
    return {"Warehouse": Warehouse.__init__, **methods, **plain}


def parameters(function: Any) -> list[inspect.Parameter]:
    found = inspect.signature(function).parameters.values()
    return [each.replace(annotation=each.empty) for each in found if each.name != "self"]


def catalog() -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """(views with their columns, macros) of a new warehouse."""
    with tempfile.TemporaryDirectory() as folder:
        database = Database(Path(folder, "empty.duckdb"))
        database.create()
        views = database.rows("""
            select
                view_name as name,
                views.comment,
                list([column_name, data_type, columns.comment] order by column_index) as columns
            from duckdb_views() as views
            inner join duckdb_columns() as columns on table_oid = view_oid
            where not views.internal
            group by all
            order by name
        """)
        macros = database.rows("""
            select function_name as name, function_type as kind, parameters, comment
            from duckdb_functions()
            where not internal
            order by name
        """)
    return views, macros


def _commands() -> Iterator[str]:
    yield "# Commands"
    yield (
        "Every command takes `-w/--warehouse PATH`, which defaults to `$TOPICSCOPE_WAREHOUSE` and\n"
        "then to `topicscope.duckdb`. Results go to stdout, and progress goes to stderr. After a\n"
        "mistake, a command prints one line and exits with a status other than 0. Write a range\n"
        "as `0,3,5-7`. To go on with a job that was stopped, repeat its command. A flag marked †\n"
        "affects results, so another value makes another run or corpus."
    )
    yield " · ".join(f"[{name}](#{name.replace(' ', '-')})" for name, _ in commands())
    for name, command in commands():
        text, _, example = inspect.cleandoc(command.help).partition("\n\nExample: ")
        summary, *details = text.split("\n\n")
        yield from (f"## {name}", summary, f"```sh\n{example}\n```", *details)
        flags = [flag for flag in command.params if flag.name != "warehouse"]
        declared = getattr(command.callback, "settings", Settings).options()
        identifying = {
            key for key, (_, option) in declared.items() if isinstance(option, Parameter)
        }
        if rows := [_flag(flag, flag.name in identifying) for flag in flags]:
            yield _table(["Argument", "Meaning", "Default"], rows)


def _flag(flag: Any, is_parameter: bool) -> list[str]:
    is_option = flag.param_type_name == "option"
    name = ", ".join(flag.opts + flag.secondary_opts) if is_option else flag.metavar
    name = name or flag.name.upper()
    has_default = flag.default not in (None, ()) and flag.default is not False
    default = ", ".join(map(str, flag.default)) if isinstance(flag.default, tuple) else flag.default
    return [
        f"`{name}`" + " †" * is_parameter,
        flag.help,
        "required" if flag.required else f"`{default}`" * has_default,
    ]


def _python() -> Iterator[str]:
    yield "# Python"
    yield (
        "```python\nimport topicscope\n\n"
        'warehouse = topicscope.Warehouse("topicscope.duckdb")\n'
        'warehouse.mine("gpt2", paths="hi-c", layers=11)\n'
        'warehouse.search("oxygen hydrogen").to_pandas()\n```'
    )
    yield (
        "What is listed here and `TopicscopeError` are public; all else is private.\n"
        "Methods mirror the [commands](commands.md), return Arrow tables, raise `TopicscopeError`\n"
        'on bad input and leave the file closed. A range is text such as `"0,3,5-7"`, a number or\n'
        "a list. The level of the logger `topicscope` silences messages and progress."
    )
    for name, function in functions().items():
        call = f"`{name}{inspect.Signature(parameters(function))}`"
        yield from (f"## {name}", call, inspect.getdoc(function) or "")


def _questions() -> Iterator[str]:
    yield "## Worked questions"
    yield (
        "You can run these after `topicscope demo`, except for the two that need `compare`.\n"
        "If a warehouse has several runs of a model, filter on `run` too."
    )
    for question, query in sql.examples().items():
        yield from (f"### {question}", f"```sql\n{query}\n```")


def _sql() -> Iterator[str]:
    views, macros = catalog()
    yield "# SQL reference"
    yield (
        "These views and macros work in any DuckDB client from 1.4 on. The tables behind them, in\n"
        "the schema `stored`, are private. Layers and neurons count from 0, and ranks from 1."
    )
    yield " ".join(f"[{view['name']}](#{view['name']})" for view in views)
    yield from _questions()
    for view in views:
        rows = [[f"`{name}`", kind.lower(), comment] for name, kind, comment in view["columns"]]
        yield from (
            f"## {view['name']}",
            view["comment"],
            _table(["Column", "Type", "Meaning"], rows),
        )
    yield "## Macros"
    rows = [
        [
            f"`{macro['name']}({', '.join(macro['parameters'])})`",
            "rows" if macro["kind"] == "table_macro" else "a value",
            macro["comment"],
        ]
        for macro in macros
    ]
    yield _table(["Macro", "Gives", "Meaning"], rows)


def _table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        "| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines
    )


if __name__ == "__main__":
    for file_name, page in pages().items():
        (FOLDER / file_name).write_text(page, encoding="utf-8")
