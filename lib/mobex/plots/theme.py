"""One look for every figure, without touching the user's own Matplotlib settings."""

import base64
import io
import math
import re
import textwrap
from collections.abc import Callable
from functools import cached_property
from typing import Any, Concatenate, ParamSpec, TypeVar

import matplotlib as mpl
import pandas as pd
import seaborn as sns
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.ticker import NullFormatter
from matplotlib.transforms import Bbox

from mobex.base.output import PDF, Output
from mobex.estimators import REGISTRY
from mobex.prose.disclosure import screened
from mobex.study import journal
from mobex.study.study import Study

PALETTE = sns.color_palette("colorblind")
PLACE_COLOURS = {"at home": "#3b3b58", "away": "#cc78bc"}
INK = "#333333"
# Sizes are given for a screen. On paper they shrink, so that a full width is a journal's 183 mm.
WIDTH, ON_PAPER = 9.0, 0.8
SCREEN_DPI, PRINT_DPI = 180, 300
# Matplotlib takes each character from the first of these that has it. They come with Linux, macOS
# or Windows, and cover Chinese, Japanese and Korean.
FALLBACK_FONTS = (
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "Noto Sans SC", "Noto Sans JP", "Source Han Sans"),
    *("WenQuanYi Micro Hei", "WenQuanYi Zen Hei", "Droid Sans Fallback", "IPAGothic"),
    *("Hiragino Sans", "Hiragino Sans GB", "PingFang SC", "Arial Unicode MS"),
    *("Microsoft YaHei", "Yu Gothic", "Malgun Gothic"),
)
_INSTALLED = set(font_manager.get_font_names())
FONTS = ["DejaVu Sans", *(name for name in FALLBACK_FONTS if name in _INSTALLED)]
# The labels that Matplotlib gives to what has none.
UNLABELLED = re.compile(r"_(nolegend_|no_legend_|(child|container|line|collection|image)\d+)?")

STYLE: dict[Any, Any] = {
    **sns.axes_style("whitegrid"),
    **sns.plotting_context("notebook", font_scale=0.85 * ON_PAPER),
    "font.family": FONTS,
    "grid.color": "#e8e8e8",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "legend.frameon": False,
    # Labels hold users' text, in which a dollar sign is a dollar sign.
    "text.parse_math": False,
    # Hinting would change the width of text with the resolution.
    "text.hinting": "no_hinting",
    "figure.dpi": 200,
    # Journals refuse Type 3 fonts.
    "pdf.fonttype": 42,
    "xtick.major.pad": 0,
    "ytick.major.pad": 0,
    "axes.linewidth": 0.8,
    "grid.linewidth": 0.7,
}
themed = mpl.rc_context(STYLE)

Rest = ParamSpec("Rest")
Drawn = TypeVar("Drawn")


def figure(
    draw: Callable[Concatenate[Study, pd.DataFrame, Rest], Drawn],
) -> Callable[Concatenate[Study, pd.DataFrame, Rest], Drawn | Output]:
    """Draw in the theme, and only what may be shown; nothing, of a skipped analysis."""
    return screened(themed(draw))


def colour_of(estimator: str) -> tuple[float, float, float]:
    """Each estimator has its own in every figure."""
    names = [*REGISTRY, estimator]
    return PALETTE[names.index(estimator) % len(PALETTE)]


def plain_log_ticks(axis: Axis) -> None:
    """Matplotlib's own are TeX, which this theme does not parse."""
    axis.set_major_formatter("{x:,.0f}")
    axis.set_minor_formatter(NullFormatter())


def without_font(text: str) -> list[str]:
    """The characters that figures cannot draw on this machine."""
    fonts = [font_manager.get_font(font_manager.findfont(name)) for name in FONTS]
    visible = (one for one in dict.fromkeys(text) if one.isprintable())
    return [one for one in visible if not any(font.get_char_index(ord(one)) for font in fonts)]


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
        self.description = description
        if study is None or study.simulated:
            self.text(1, 1, "Simulated data", ha="right", va="bottom", color="#9a5b00", size=7)

    def add_subplot(self, *arguments: Any, **options: Any) -> Any:
        if not options.keys() & {"projection", "polar"}:
            options.setdefault("axes_class", ChartAxes)
        return super().add_subplot(*arguments, **options)

    def legend(self, *arguments: Any, **options: Any) -> Legend:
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
            unused.remove()
        return list(grid[:count])

    def label_rows(self, text: str) -> None:
        """One label for the vertical axes, on as many lines as the height needs."""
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
        options: dict[str, Any] = {"metadata": {"CreationDate": None}} if kind == "pdf" else {}
        buffer = io.BytesIO()
        with mpl.rc_context(STYLE):
            self.savefig(buffer, format=kind, dpi=dpi, bbox_inches=self._box, **options)
        return base64.b64encode(buffer.getvalue()).decode()

    def _repr_mimebundle_(self, **_: object) -> tuple[dict[str, Any], dict[str, Any]]:
        for_print = journal.in_batch()
        data = {"image/png": self._encoded("png", PRINT_DPI if for_print else SCREEN_DPI)}
        data |= {PDF: self._encoded("pdf", PRINT_DPI)} if for_print else {}
        return data | {"text/plain": self.description}, {"image/png": {"width": self.pixels}}
