import ast
import graphlib
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from topicscope import sql

ROOT = Path(__file__).parents[1]
MAY_IMPORT = {
    "dashboards": ("warehouse", "sql", "ingest.probes", "ingest.attention.received_attention"),
    "ingest": ("solve", "warehouse", "sql"),
    "solve": (),
    "warehouse": ("sql",),
    "sql": (),
}
FOLDERS = ["app", *MAY_IMPORT]
# Within ingest/, each of these may import those before it, and a feature may import them all.
FOUNDATIONS = ["engine", "readers", "models", "corpora", "pools"]


def sources(folder):
    return {path: path.read_text(encoding="utf-8") for path in (ROOT / folder).rglob("*.py")}


def our_imports(nodes):
    names = []
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            names += [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
    return [
        name.removeprefix("topicscope.") for name in names if name.split(".")[0] == "topicscope"
    ]


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_a_folder_imports_only_those_below_it(folder):
    allowed = (folder, *MAY_IMPORT[folder])
    for path, text in sources(folder).items():
        names = our_imports(ast.walk(ast.parse(text)))
        assert [name for name in names if not name.startswith(allowed)] == [], path


def test_a_feature_imports_no_other():
    for path, text in sources("ingest").items():
        own = path.relative_to(ROOT / "ingest").parts[0]
        below = FOUNDATIONS[: FOUNDATIONS.index(own)] if own in FOUNDATIONS else FOUNDATIONS
        names = our_imports(ast.walk(ast.parse(text)))
        used = {name.split(".")[1] for name in names if name.startswith("ingest.")}
        assert used <= {own, *below}, path


def test_readers_take_only_errors_and_word_forms_from_the_warehouse():
    for path, text in sources("ingest/readers").items():
        names = our_imports(ast.walk(ast.parse(text)))
        used = {name.split(".")[1] for name in names if name.startswith("warehouse.")}
        assert used <= {"errors", "spelling"}, path


def test_no_modules_import_each_other_in_a_cycle():
    """Imports inside functions count, and those for type checkers alone do not."""
    imports = {}
    for path, text in (item for folder in FOLDERS for item in sources(folder).items()):
        tree = ast.parse(text)
        tree.body = [node for node in tree.body if "if TYPE_CHECKING" not in ast.unparse(node)[:20]]
        name = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        imports[name.removeprefix("app.").removesuffix(".__init__")] = our_imports(ast.walk(tree))
    graph = {
        module: {name if name in imports else name.rpartition(".")[0] for name in names} - {module}
        for module, names in imports.items()
    }
    order = list(graphlib.TopologicalSorter(graph).static_order())
    assert order.index("warehouse.database") < order.index("ingest.mining.job") < order.index("api")


def test_only_the_warehouse_and_sql_name_stored_tables():
    tables = "|".join(re.findall(r"create table stored\.(\w+)", "".join(sql.migrations())))
    for folder in set(FOLDERS) - {"warehouse", "sql"}:
        for path in (*(ROOT / folder).rglob("*.py"), *(ROOT / folder).rglob("*.sql")):
            assert not re.search(rf"\bstored\.({tables})\b", path.read_text(encoding="utf-8")), path


def test_the_dashboard_loads_models_only_when_a_page_needs_one():
    for path, text in sources("dashboards").items():
        assert not [name for name in our_imports(ast.parse(text).body) if "ingest" in name], path


def test_only_the_warehouse_opens_the_database():
    openers = {
        folder for folder in FOLDERS if "duckdb.connect(" in "".join(sources(folder).values())
    }
    assert openers == {"warehouse"}


def test_the_wheel_holds_every_file_under_one_name(tmp_path):
    tree = tmp_path / "tree"
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, tree / folder, ignore=shutil.ignore_patterns("__pycache__"))
    expected = {
        "topicscope/" + path.relative_to(tree).as_posix().removeprefix("app/")
        for path in tree.rglob("*")
        if path.is_file()
    }
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tree)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, tree]
    subprocess.run(build, check=True, capture_output=True)
    [wheel] = tmp_path.glob("*.whl")
    assert {
        name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name
    } == expected


def test_the_starter_is_small_enough_to_ship():
    files = (ROOT / "ingest/corpora/wikipedia_starter").iterdir()
    assert sum(path.stat().st_size for path in files) <= 25_000_000
