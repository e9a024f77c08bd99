"""Write the viewer and its data as one offline page. The same input gives the same bytes."""

import base64
import hashlib
from html import escape
from pathlib import Path
from string import Template

from ...traffic.text import printable
from ...traffic.wire.jsontree import Json
from ...trajectory.model import Trajectory
from .overview import Overview
from .pool import pooled
from .shelf import Content, Label, Shelf, data_block

_STYLES = ("theme", "layout", "content", "report")
_SCRIPTS = (
    *("data", "dom", "address", "values", "actions", "marks", "messages", "tree", "step"),
    *("overview", "differences", "comparison", "report", "runs", "search", "scroll", "main"),
    "input",
)


def page(
    trajectory: Trajectory,
    title: str,
    comparison: Json = None,
    other: tuple[Trajectory, str] | None = None,
) -> bytes:
    """Show one run: alone, or beside a replay's report, or beside run B and its title."""
    shelf = Shelf()
    runs = [(trajectory, title), other] if other else [(trajectory, title)]
    shelf.add(title, Label(title), lambda: Content(runs, comparison))
    return _page(title, None, shelf)


def overview_page(overview: Overview, shelf: Shelf) -> bytes:
    """Show a result, with the runs that its figures lead to."""
    return _page(overview.title, overview.as_json(shelf.notes()), shelf)


def error_page(command: str, reason: str) -> bytes:
    """Say why there is no result, so that an earlier page does not pass for it."""
    return overview_page(Overview(f"{command} could not run", reason), Shelf())


def _page(title: str, overview: Json, shelf: Shelf) -> bytes:
    style = "".join(_source(f"{name}.css") for name in _STYLES)
    script = '"use strict";\n' + "".join(_source(f"{name}.js") for name in _SCRIPTS)
    index: Json = {"overview": overview, **shelf.as_json()}
    text = Template(_source("page.html")).substitute(
        title=escape(printable(title)),
        style=style,
        style_hash=_source_hash(style),
        script=script,
        script_hash=_source_hash(script),
        data=data_block(pooled(index)).decode(),
    )
    parts = [text.encode()]
    for name, block in shelf.blocks():
        parts += [f'<script id="{name}" type="application/json">'.encode(), block, b"</script>\n"]
    return b"".join([*parts, b"</body>\n</html>\n"])


def _source(name: str) -> str:
    return (Path(__file__).with_name("viewer") / name).read_text(encoding="utf-8")


def _source_hash(text: str) -> str:
    """Name the page's own style or script for its content security policy."""
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
