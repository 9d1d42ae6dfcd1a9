"""A page as one HTML file that needs nothing else, and its figures as PDF files."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from io import BytesIO

import jinja2
import numpy as np
from PIL import Image

from featstore import __version__
from featstore.report import figures, plots
from featstore.report.blocks import Block, Card, Figure, Gallery, HeatMap, Page, Panel

SIGNATURE = '<meta name="generator" content="featstore'  # near the top of every page of ours


def page_html(page: Page) -> str:
    """A page as HTML, with its style and pictures inside it."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("featstore.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(png=_png, svg=_svg, kind=lambda block: type(block).__name__)
    return environment.get_template("page.html").render(
        page=page, roles=plots.ROLES, shade=plots.shade, version=__version__, now=datetime.now(UTC)
    )


def figure_files(page: Page) -> dict[str, bytes]:
    """The name and content of a PDF file for each named figure, heat map and gallery."""
    named = (figure for section in page.sections for figure in _named(section.blocks))
    return {f"{name}.pdf": figures.render(panels, "pdf") for name, panels in named}


def _named(blocks: Sequence[Block]) -> Iterator[tuple[str, Sequence[Panel]]]:
    for block in blocks:
        match block:
            case Figure(name=str(name)):
                yield name, block.panels
            case HeatMap(name=str(name)):
                yield name, [plots.heat_map(block)]
            case Gallery(name=str(name)):
                yield name, [plots.mosaic(block)]
            case Card():
                yield from _named(block.blocks)


def _png(pixels: np.ndarray) -> str:
    content = BytesIO()
    Image.fromarray(pixels).save(content, "png")
    return f"data:image/png;base64,{b64encode(content.getvalue()).decode()}"


def _svg(panel: Panel) -> str:
    return f"data:image/svg+xml;base64,{b64encode(figures.render([panel], 'svg')).decode()}"
