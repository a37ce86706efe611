"""A figure that shows itself in a notebook, or that draws on the user's own axes."""

import base64
import inspect
import io
import math
import re
import textwrap
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import cached_property, wraps
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.text import Text
from matplotlib.ticker import ScalarFormatter
from matplotlib.transforms import Bbox

from mobex.base.errors import InputError
from mobex.base.output import PDF
from mobex.plots.theme import ON_PAPER, PRINT_DPI, SCREEN_DPI, WIDTH, theme
from mobex.prose import names
from mobex.prose.disclosure import screened
from mobex.study import journal
from mobex.study.study import Study

# The labels that Matplotlib gives to what has none.
UNLABELLED = re.compile(r"_(nolegend_|no_legend_|(child|container|line|collection|image)\d+)?")
TITLE_WIDTH = 100  # in characters, across all panels
FORMATS: dict[str, Any] = {
    "pdf": {"metadata": {"CreationDate": None}},
    "png": {"pil_kwargs": {"compress_level": 3}},
}
_given_axes = ContextVar[Axes | Sequence[Axes] | None]("given_axes", default=None)


def themed(draw: Callable[..., Any]) -> Callable[..., Any]:
    """Draw in the theme. With `ax`, draw there and return it: one Axes, or one for each panel."""

    @wraps(draw)
    def drawn(*arguments: Any, ax: Axes | Sequence[Axes] | None = None, **options: Any) -> Any:
        token = _given_axes.set(ax)
        try:
            with theme():
                chart = draw(*arguments, **options)
                if isinstance(chart, Chart):
                    chart.use_plain_names()
        finally:
            _given_axes.reset(token)
        return chart if ax is None or not isinstance(chart, Chart) else ax

    signature = inspect.signature(draw)
    ax = inspect.Parameter("ax", inspect.Parameter.KEYWORD_ONLY, default=None)
    drawn.__signature__ = signature.replace(parameters=[*signature.parameters.values(), ax])  # type: ignore[attr-defined]
    return drawn


def figure(draw: Callable[..., Any]) -> Callable[..., Any]:
    """`themed`, of only what may be shown; and nothing, of a skipped analysis."""
    return screened(themed(draw))


class ChartAxes(Axes):
    """Matplotlib hides a label that begins with an underscore, but a user's name may."""

    def reveal_labels(self) -> None:
        artists: list[Any] = [*self.get_children(), *self.containers]
        for artist in artists:
            label = str(artist.get_label())
            if label.startswith("_") and not UNLABELLED.fullmatch(label):
                artist.set_label(f"\N{ZERO WIDTH SPACE}{label}")

    def get_legend_handles_labels(self, *arguments: Any, **options: Any) -> Any:
        self.reveal_labels()
        return super().get_legend_handles_labels(*arguments, **options)

    def legend(self, *arguments: Any, **options: Any) -> Legend:
        self.reveal_labels()
        return super().legend(*arguments, **options)


class Chart(Figure):
    """A figure that shows itself in a notebook, with a description for screen readers."""

    def __init__(
        self, study: Study | None, description: str, height: float, width: float = WIDTH
    ) -> None:
        super().__init__(figsize=(ON_PAPER * width, ON_PAPER * height), layout="constrained")
        self.study, self.description, self.given = study, description, _given_axes.get()
        self.drawn_on: list[Axes] = []
        self.across = 1
        if study is None or study.simulated:
            self.text(1, 1, "Simulated data", ha="right", va="bottom", color="#9a5b00", size=7)

    def add_subplot(self, *arguments: Any, **options: Any) -> Any:
        if not options.keys() & {"projection", "polar"}:
            options.setdefault("axes_class", ChartAxes)
        return super().add_subplot(*arguments, **options)

    def subplots(
        self, nrows: int = 1, ncols: int = 1, *, squeeze: bool = True, **options: Any
    ) -> Any:
        if self.given is None:
            grid = super().subplots(nrows, ncols, squeeze=False, **options)
        else:
            grid = np.reshape(np.array(self._given_panels(nrows, ncols), object), (nrows, ncols))
        self.drawn_on, self.across = list(grid.ravel()), ncols
        return grid.item() if squeeze and grid.size == 1 else grid.squeeze() if squeeze else grid

    def _given_panels(self, down: int, across: int) -> list[Axes]:
        """One Axes that is given for several panels is divided among them."""
        given = list(np.ravel(np.array(self.given, object)))
        if len(given) == down * across:
            return given
        if len(given) > 1:
            raise InputError(
                f"This figure has {down} by {across} panels, and `ax` has {len(given)}."
            )
        given[0].set_axis_off()
        return [
            given[0].inset_axes(
                (column / across, 1 - (row + 0.9) / down, 0.8 / across, 0.75 / down)
            )
            for row in range(down)
            for column in range(across)
        ]

    def use_plain_names(self) -> None:
        """The study's labels and the estimators' plain names, wherever a whole name stands."""
        if (study := self.study) is None:
            return
        self.description = names.plain(study, self.description)
        texts = [text for legend in self.legends for text in legend.get_texts()]
        for axes in self.drawn_on:
            legend = axes.get_legend()
            texts += [*axes.texts, *(legend.get_texts() if legend else [])]
            for side in ("left", "center"):
                if title := axes.get_title(side):
                    lines = names.plain(study, title).splitlines()
                    wrapped = (textwrap.fill(line, TITLE_WIDTH // self.across) for line in lines)
                    axes.set_title("\n".join(wrapped), loc=side)
            # Names stand only down the side. A label for a region's code must not replace a number.
            if not isinstance(axes.yaxis.get_major_formatter(), ScalarFormatter):
                ticks = [tick.get_text() for tick in axes.get_yticklabels()]
                if (plain := [names.plain(study, tick) for tick in ticks]) != ticks:
                    axes.set_yticks(axes.get_yticks(), plain)
        for text in texts:
            text.set_text(names.plain(study, text.get_text()))

    def supxlabel(self, t: str, **options: Any) -> Text:
        if self.given is None:
            return super().supxlabel(t, **options)
        return self.drawn_on[-1].set_xlabel(t)

    def colorbar(self, *arguments: Any, **options: Any) -> Any:
        return Figure.colorbar(self.drawn_on[0].get_figure(root=True), *arguments, **options)  # type: ignore[arg-type]

    def legend(self, *arguments: Any, **options: Any) -> Legend:
        if self.given is not None:
            return self.drawn_on[0].legend(*arguments, **(options | {"loc": "best", "ncols": 1}))
        for axes in self.axes:
            if isinstance(axes, ChartAxes):
                axes.reveal_labels()
        return super().legend(*arguments, **options)

    def panels(self, count: int, **sharing: Any) -> list[Axes]:
        """`count` panels side by side."""
        return list(self.subplots(1, count, squeeze=False, **sharing)[0])

    def wrapped_panels(self, count: int, across: int, **sharing: Any) -> list[Axes]:
        """`count` panels, in rows of `across`."""
        grid = self.subplots(math.ceil(count / across), across, squeeze=False, **sharing).ravel()
        for unused in grid[count:]:
            unused.set_visible(False)
        return list(grid[:count])

    def label_rows(self, text: str) -> None:
        """One label for the vertical axes, on as many lines as the height needs."""
        if self.given is not None:
            self.drawn_on[0].set_ylabel(text)
            return
        self.supylabel(
            textwrap.fill(text, round(14 * self.get_figheight())), size="medium", ma="center"
        )

    @property
    def pixels(self) -> int:
        """Its width on a page."""
        return round(96 * self.get_figwidth() / ON_PAPER)

    @cached_property
    def _box(self) -> Bbox:
        """Lays the figure out, once for all formats."""
        renderer = FigureCanvasAgg(self).get_renderer()
        self.get_layout_engine().execute(self)  # type: ignore[union-attr]
        self.set_layout_engine(None)
        return self.get_tightbbox(renderer).padded(0.06)

    def _encoded(self, kind: str, dpi: int) -> str:
        options, buffer = FORMATS[kind], io.BytesIO()
        with theme():
            self.savefig(buffer, format=kind, dpi=dpi, bbox_inches=self._box, **options)
        return base64.b64encode(buffer.getvalue()).decode()

    def _repr_mimebundle_(self, **_: object) -> tuple[dict[str, Any], dict[str, Any]]:
        for_print = journal.in_batch()
        data = {"image/png": self._encoded("png", PRINT_DPI if for_print else SCREEN_DPI)}
        data |= {PDF: self._encoded("pdf", PRINT_DPI)} if for_print else {}
        return data | {"text/plain": self.description}, {"image/png": {"width": self.pixels}}
