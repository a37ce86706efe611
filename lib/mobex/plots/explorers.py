"""Widgets that redraw a figure. Where no kernel runs, as in the report, the figure shows alone."""

from html import escape
from typing import Any

import ipywidgets
import pandas as pd

from mobex.analyses.exposures import featured
from mobex.analyses.travel import EVERYWHERE
from mobex.plots.maps import exposure_maps
from mobex.plots.theme import Chart
from mobex.study.study import Study


class MapExplorer:
    """The home and away maps, with a choice of pollutant and region."""

    def __init__(self, study: Study, areas: pd.DataFrame) -> None:
        self.study, self.areas = study, areas
        regions = [(region, region) for region in sorted(areas["region"].dropna().unique())]
        self.pollutant = ipywidgets.Dropdown(
            options=list(areas["exposure"].unique()), value=featured(study), description="Pollutant"
        )
        self.region = ipywidgets.Dropdown(
            options=[(EVERYWHERE, None), *regions], description="Region"
        )
        self.picture = ipywidgets.HTML()
        self.widget = ipywidgets.VBox(
            [ipywidgets.HBox([self.pollutant, self.region]), self.picture]
        )
        for control in (self.pollutant, self.region):
            control.observe(self._redraw, names="value")
        self._redraw()

    def _redraw(self, _change: object = None) -> None:
        shown = exposure_maps(self.study, self.areas, self.pollutant.value, self.region.value)
        if isinstance(shown, Chart):
            self._still = shown._repr_mimebundle_()
            source = "data:image/png;base64," + self._still[0]["image/png"]
            self.picture.value = f'<img src="{source}" alt="{escape(shown.description)}" width=864>'
        else:
            self._still = {"text/html": shown.html, "text/plain": shown.text}, {}
            self.picture.value = shown.html

    def _repr_mimebundle_(self, **_: object) -> tuple[dict[str, Any], dict[str, Any]]:
        data, metadata = self._still
        live = {} if self.study.geometry is None else self.widget._repr_mimebundle_()
        return live | data, metadata
