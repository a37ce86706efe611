"""One look for every figure, without touching the user's own Matplotlib settings."""

import base64
import io
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import matplotlib as mpl
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mobex import display
from mobex.estimators import REGISTRY
from mobex.study.study import Study

PALETTE = sns.color_palette("colorblind")
ESTIMATOR_COLOURS = dict(zip(REGISTRY, PALETTE, strict=False))
PLACE_COLOURS = {"at home": "#3b3b58", "away": "#cc78bc"}
INK = "#333333"
WIDTH = 9.0
DPI = 150

STYLE: dict[Any, Any] = {
    **sns.axes_style("whitegrid"),
    **sns.plotting_context("notebook", font_scale=0.85),
    "font.sans-serif": ["DejaVu Sans"],
    "grid.color": "#e8e8e8",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "legend.frameon": False,
    # Labels hold users' text, in which a dollar sign is a dollar sign.
    "text.parse_math": False,
}
themed = mpl.rc_context(STYLE)

Rest = ParamSpec("Rest")
Data = TypeVar("Data")
Drawn = TypeVar("Drawn")


def figure(
    draw: Callable[Concatenate[Study, Data, Rest], Drawn],
) -> Callable[Concatenate[Study, Data, Rest], Drawn | display.Shown]:
    """Draw in the theme; and draw nothing from an empty frame, as a skipped analysis gives."""

    @wraps(draw)
    def drawn(
        study: Study, data: Data, /, *args: Rest.args, **kwargs: Rest.kwargs
    ) -> Drawn | display.Shown:
        if isinstance(data, pd.DataFrame) and data.empty:
            return display.NOTHING
        return themed(draw)(study, data, *args, **kwargs)

    return drawn


class Chart(Figure):
    """A figure that shows itself in a notebook, with a description for screen readers."""

    def __init__(
        self, study: Study | None, description: str, height: float, width: float = WIDTH
    ) -> None:
        super().__init__(figsize=(width, height), layout="constrained")
        self.description = description
        if study is None or study.simulated:
            self.text(1, 1, "Simulated data", ha="right", va="bottom", color="#9a5b00", size=8)

    def panels(self, count: int, **sharing: Any) -> list[Axes]:
        """`count` panels side by side."""
        return list(self.subplots(1, count, squeeze=False, **sharing)[0])

    @themed
    def png(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=DPI, bbox_inches="tight")
        return buffer.getvalue()

    def _repr_mimebundle_(self, **_: object) -> tuple[dict[str, Any], dict[str, Any]]:
        data = {"image/png": base64.b64encode(self.png()).decode(), "text/plain": self.description}
        return data, {"image/png": {"width": round(96 * self.get_figwidth())}}
