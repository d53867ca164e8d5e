"""Filling the page's template."""

import heapq
import html
import math
import os
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from pyloader.analysis.metrics import Classification
from pyloader.analysis.results import Evaluation
from pyloader.base.arrays import type_text
from pyloader.base.errors import printable
from pyloader.board.model import BoardModel
from pyloader.board.validation import Validation
from pyloader.inspection.outline import leading_name, shortened
from pyloader.inspection.overview import Footprint, Overview, attached_overview, overview_of
from pyloader.model.model import Model
from pyloader.report.layer_views import ROW_HEIGHT, greatest_rows, gutter_of, rows_of
from pyloader.targets.cpus import TARGETS

_MISTAKES_SHOWN = 12
_NOTEBOOK_HEIGHT = 760


def _size(count: int | None) -> str:
    if count is None:
        return "unknown"
    if count < 10 << 10:
        return f"{count:,} B"
    return f"{count / 1024:,.1f} KiB" if count < 1 << 20 else f"{count / (1 << 20):,.2f} MiB"


def _count(count: float | None) -> str:
    if count is None:
        return "unknown"
    for unit, suffix in (1e9, "G"), (1e6, "M"):
        if count >= unit:
            return f"{count / unit:,.2f} {suffix}"
    return f"{count:,}"


def _share(share: float | None) -> str:
    return "\N{EN DASH}" if share is None else f"{share:.2%}"


def _mistakes(scores: Classification) -> list[tuple[int, str, str]]:
    """The commonest, each as a count, the label and the answer."""
    cells = (
        (count, scores.classes[label].name, scores.classes[answer].name)
        for label, row in enumerate(scores.confusion or ())
        for answer, count in enumerate(row)
        if count and label != answer
    )
    return heapq.nlargest(_MISTAKES_SHOWN, cells, key=lambda cell: cell[0])


def _as_text(value: object) -> object:
    """Names come from files, and may have control characters or be no valid Unicode."""
    return printable(value) if type(value) is str else value


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        size=_size,
        count=_count,
        share=_share,
        shortened=shortened,
        leading_name=leading_name,
        mistakes=_mistakes,
        grouped="{:,}".format,
        number="{:.4g}".format,
        type=lambda spec: type_text(spec.dtype, spec.shape),
        sqrt=math.sqrt,
    )
    return environment.get_template("page.html.jinja")


def _overview(shown: object) -> Overview | None:
    if isinstance(shown, Overview):
        return shown
    if isinstance(shown, BoardModel):
        return shown._overview()
    if isinstance(shown, Model):
        loaded = shown._loaded
        return overview_of(loaded.plan, shown.inputs, shown.outputs) if loaded else None
    return attached_overview(shown)


def _emulated_sizes(footprint: Footprint) -> list[str]:
    """The options for those of the part's sizes that are only the emulated board's."""
    if (target := TARGETS.get(footprint.part or "")) is None:
        return []
    sizes = {
        "--flash": (footprint.part_flash_bytes, target.flash_bytes),
        "--ram": (footprint.part_ram_bytes, target.ram_bytes),
    }
    return [option for option, (room, default) in sizes.items() if room and room == default]


def _render(shown: object, overview: Overview, title: str) -> str:
    evaluation = shown if isinstance(shown, Evaluation) else None
    validation = shown if isinstance(shown, Validation) else None
    nodes = validation.nodes if validation is not None else ()
    instructions = {index: node.instructions for index, node in enumerate(nodes)}
    rows = rows_of(overview, instructions, evaluation.layers if evaluation is not None else ())
    context: dict[str, Any] = {
        "title": title,
        "overview": overview,
        "evaluation": evaluation,
        "validation": validation,
        "emulated_sizes": _emulated_sizes(overview.footprint),
        "rows": rows,
        "greatest": greatest_rows(rows),
        "gutter": gutter_of(overview),
        "row_height": ROW_HEIGHT,
        "arena_bytes": max((block.offset + block.size for block in overview.blocks), default=0),
    }
    return _template().render(context)


def page_html(shown: object, path: str) -> str:
    """For an Overview, a Validation or an Evaluation of the model at `path`."""
    overview = _overview(shown)
    assert overview
    return _render(shown, overview, os.path.basename(os.path.normpath(path)))


def notebook_html(shown: object) -> str | None:
    """In a frame, which keeps the page and the notebook apart. None for a closed model."""
    if (overview := _overview(shown)) is None:
        return None
    page = html.escape(_render(shown, overview, type(shown).__name__))
    style = f"width:100%;height:{_NOTEBOOK_HEIGHT}px;border:0"
    return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'
