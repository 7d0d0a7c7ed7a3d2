"""The HTML report: one file, with nothing to fetch."""

from pathlib import Path

import jinja2

from ..models.method import Method
from . import tables
from .text import as_cells, visible

DETAILED = 24  # units or recordings that get plots


def render(
    template: str,
    title: str,
    model: Method,
    source: str,
    notes: tuple[str, ...] = (),
    **content: object,
) -> str:
    """Fill one of this folder's templates. Each extends page.html, which describes the model."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: visible(value) if type(value) is str else value,
    )
    return environment.get_template(template).render(
        title=title,
        source=Path(source).name,
        about=tables.model(model.describe()),
        notes=[*notes, *model.notes],
        as_cells=as_cells,
        **content,
    )
