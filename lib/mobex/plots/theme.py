"""One look for every figure, without touching the user's own Matplotlib settings."""

from contextlib import AbstractContextManager
from typing import Any

import matplotlib as mpl
import seaborn as sns
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator, NullFormatter, NullLocator

from mobex.estimators import REGISTRY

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

STYLE: dict[Any, Any] = {
    **sns.axes_style("whitegrid"),
    **sns.plotting_context("notebook", font_scale=0.85 * ON_PAPER),
    "font.family": FONTS,
    "grid.color": "#e8e8e8",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "legend.frameon": False,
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
# Labels hold users' text, in which a dollar sign is a dollar sign.
ALWAYS: dict[Any, Any] = {"text.parse_math": False}


def theme() -> AbstractContextManager[None]:
    """The style, but for the settings that the user has changed."""
    untouched = {k: v for k, v in STYLE.items() if mpl.rcParams[k] == mpl.rcParamsDefault[k]}
    return mpl.rc_context(untouched | ALWAYS)


def colour_of(estimator: str) -> tuple[float, float, float]:
    """Each estimator has its own in every figure."""
    names = [*REGISTRY, estimator]
    return PALETTE[names.index(estimator) % len(PALETTE)]


def plain_log_ticks(axis: Axis) -> None:
    """Matplotlib's own are TeX, which this theme does not parse."""
    axis.set_major_formatter("{x:,.0f}")
    axis.set_minor_formatter(NullFormatter())


def ratio_scale(axes: Axes) -> None:
    """Ratios lie across on a log scale, where a half is as far from one as double is."""
    axes.set_xscale("log")
    if (axes.dataLim.xmax / axes.dataLim.xmin) < 10:
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_locator(NullLocator())


def without_font(text: str) -> list[str]:
    """The characters that figures cannot draw on this machine."""
    fonts = [font_manager.get_font(font_manager.findfont(name)) for name in FONTS]
    visible = (one for one in dict.fromkeys(text) if one.isprintable())
    return [one for one in visible if not any(font.get_char_index(ord(one)) for font in fonts)]
