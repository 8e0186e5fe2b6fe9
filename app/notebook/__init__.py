"""Arrow tables as HTML, in Jupyter and its kin.

pyarrow's Table can be neither subclassed nor patched, so IPython is told how to show one.
"""

from typing import TYPE_CHECKING

from topicscope.dashboards.components.markup import Html, tag
from topicscope.notebook.drawings import draw
from topicscope.warehouse.results import details

if TYPE_CHECKING:
    import pyarrow as pa

MAX_ROWS = 60
STYLE = Html(
    "<style>.topicscope :is(th,td){text-align:left!important;vertical-align:top;padding:.2em .6em}"
    ".topicscope .shaded span{white-space:pre-wrap}.topicscope .peak{font-weight:650}"
    ".topicscope .chip{padding:0 .3em;border-radius:3px;white-space:pre;background:#8a90a030}"
    ".topicscope h2{font-size:1.1em;margin:.8em 0 .2em}.topicscope .card{margin:.3em 0}"
    "</style>"
)


def show_tables() -> None:
    """Have a running IPython show Arrow tables by `to_html`, unless it has been told otherwise."""
    from IPython import get_ipython

    if shell := get_ipython():
        formatter = shell.display_formatter.formatters["text/html"]
        if "pyarrow.lib.Table" not in formatter:
            formatter.for_type_by_name("pyarrow.lib", "Table", to_html)


def to_html(rows: "pa.Table") -> str:
    """The result's drawing, over its notes."""
    notes = details(rows)["notes"]
    if len(rows) > MAX_ROWS:
        notes.append(f"The first {MAX_ROWS} of {len(rows):,} rows.")
    body = draw(rows.slice(0, MAX_ROWS))
    # Without the last two classes, MathJax would read text between dollar signs as a formula.
    wrapper = "div.topicscope.tex2jax_ignore.mathjax_ignore"
    return str(tag(wrapper, STYLE, body, (tag("p", note) for note in notes)))
