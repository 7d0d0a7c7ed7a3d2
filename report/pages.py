"""The HTML report: one file, with nothing to fetch."""

from base64 import b64encode
from hashlib import sha256
from pathlib import Path

from ..errors import for_command
from ..models.method import Method
from . import tables
from .text import as_cells, visible

FOLDER = Path(__file__).parent
DETAILED = 24  # units or recordings that get plots


def render(
    template: str,
    title: str,
    model: Method | None,
    source: str,
    notes: tuple[str, ...] = (),
    **content: object,
) -> str:
    """Fill one of this folder's templates. Each extends page.html, which describes the model.

    A template's script is the .js file of its name. No other script may run on the page.
    """
    import jinja2

    path = (FOLDER / template).with_suffix(".js")
    script = path.read_text(encoding="utf-8") if path.exists() else ""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(FOLDER),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: visible(value) if type(value) is str else value,
    )
    return environment.get_template(template).render(
        title=title,
        source=Path(source).name,
        about=tables.model(model.describe()) if model else [],
        notes=[for_command(note) for note in (*notes, *(model.notes if model else ()))],
        as_cells=as_cells,
        script=script,
        script_hash=f"sha256-{b64encode(sha256(script.encode()).digest()).decode()}",
        **content,
    )
