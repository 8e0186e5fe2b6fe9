import re
import shlex
from pathlib import Path

import pytest

from docs import generate

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
COMMANDS = dict(generate.commands())


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_generated_pages_are_current():
    for name, page in generate.pages().items():
        assert (generate.FOLDER / name).read_text(encoding="utf-8") == page, "run `make docs`"


def test_every_relation_column_and_macro_has_a_comment():
    views, macros = generate.catalog()
    assert len(views) > 20
    assert [each["name"] for each in (*views, *macros) if not each["comment"]] == []
    assert [
        (view["name"], name) for view in views for name, _, text in view["columns"] if not text
    ] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_a_commands_help_has_an_example_that_parses(name):
    command = COMMANDS[name]
    example = command.help.partition(f"Example: topicscope {name}")
    assert example[1]
    assert all(flag.help for flag in command.params)
    command.make_context(name, shlex.split(example[2].splitlines()[0] if example[2] else ""))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere_and_flags_exist(page):
    text = page.read_text(encoding="utf-8")
    for file, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not heading or heading in anchors(target), f"{file}#{heading}"
    for name, command in COMMANDS.items():
        known = {option for flag in command.params for option in (*flag.opts, *flag.secondary_opts)}
        for rest in re.findall(rf"topicscope {name} ([^`\n|]*)", text.replace("\\\n", " ")):
            assert set(re.findall(r"(?<= )--[a-z-]+", f" {rest}")) <= known | {"--help"}


def test_the_help_lists_every_command_on_a_line_of_its_own(cli):
    listed = cli("--help").out.partition("exit.")[2]
    names = re.findall(r"^  (\S+) +\S.*\w\.$", listed, re.MULTILINE)
    assert sorted(names) == sorted({name.split()[0] for name in COMMANDS})
    assert max(map(len, listed.splitlines())) <= 80 and "\n   " not in listed


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page for page in PAGES[1:] if page.relative_to(ROOT).as_posix() not in readme] == []
