"""The one frame of every page: a verdict, counts, plots and tables, in one file that works offline.

A job fills a `Page`. The terminal prints its verdict and tables, and page.html lays all of it out.
A row of a table may have three keys beside its columns:

    _tone    how the row looks: now, soon, check, silent, replaced, failed, or nothing
    _bar     its lower bound, estimate and upper bound, each as a share of the cap
    _plots   a function that gives its charts and a note; it is called only for a page
"""

import tomllib
from base64 import b64encode
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from ..errors import for_command
from .charts import Chart, pack
from .text import Record, Section, columns, is_numeric, model_tables, visible

FOLDER = Path(__file__).parent
MAX_PLOT_BYTES = 20_000_000  # some 15,000 units or 1,000 recordings; more would be slow to open

Plots = tuple[list[Chart], str]  # of one row, with a note


class Page(NamedTuple):
    title: str
    verdict: list[str]  # one sentence that sums the result up, then those that qualify it
    tables: list[Section]
    charts: Sequence[Chart] = ()
    counts: Mapping[str, int] = {}  # they add up to the number of rows
    terms: Mapping[str, object] = {}  # that headings.toml leaves open, such as the unit of time

    @property
    def sections(self) -> list[Section]:
        """For the terminal."""
        tables = [table for table in self.tables if table[1]]
        return [*((sentence, []) for sentence in self.verdict), *tables]


def render(
    page: Page,
    source: str,
    notes: Sequence[str] = (),
    facts: Record = {},  # noqa: B006, since it is never changed
    template: str = "page",
    **content: object,
) -> str:
    """The page as HTML.

    Args:
        source: The data's name.
        notes: On how the data was read.
        facts: From the model's `describe`.
        template: The name of its .html and .js files. `content` is for that template.
    """
    import jinja2

    headings = tomllib.loads((FOLDER / "headings.toml").read_text(encoding="utf-8"))
    headings |= headings.get(page.title, {})
    terms = defaultdict(str, unit=facts.get("time_unit")) | dict(page.terms)

    plotted = size = 0
    for row in (row for _, rows in page.tables for row in rows):
        if "_plots" in row and size < MAX_PLOT_BYTES:
            row["_packed"] = pack(*row["_plots"]())
            size += len(row["_packed"])
            plotted += 1

    # The page names its script by its hash, so that the browser runs no other.
    script = "".join(
        (FOLDER / f"{name}.js").read_text(encoding="utf-8") for name in ("charts", template)
    )
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(FOLDER),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: visible(value) if type(value) is str else value,
    )
    return environment.get_template(f"{template}.html").render(
        page=page,
        columns=columns,
        is_numeric=is_numeric,
        heading=lambda key: headings[key].format_map(terms) if key in headings else key,
        source=Path(source).name,
        charts=page.charts and pack(page.charts),
        plotted=size >= MAX_PLOT_BYTES and plotted,
        facts=facts,
        about=facts and model_tables(facts),
        notes=[for_command(note) for note in (*notes, *facts.get("notes", ()))],
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        **content,
    )


class View(NamedTuple):
    """How one job's results are shown. Each function takes the model first."""

    predictions: Callable[..., Page]  # then what `predict` gave, and perhaps how many rows to show
    scores: Callable[..., Page]  # then what `evaluate` gave
    walk: Callable | None = None  # for `trace`, if the job has networks
    rounded: Callable = lambda model, table: table  # for CSV and JSON
