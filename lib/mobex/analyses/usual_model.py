"""The field's usual model of all years: home exposure, with a level for each area and year."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mobex.base.errors import InputError
from mobex.core import effects, positivity
from mobex.core.caveats import columns_for
from mobex.core.effects import Effect
from mobex.core.panel import Panel
from mobex.core.policies import Shift, Slope
from mobex.estimators import two_way
from mobex.estimators.protocols import Weighted

VARIANT = "area_and_year_effects"
# With fewer clusters than this, a sandwich interval is too narrow.
FEWEST_REGIONS = 20


class UsualModel(NamedTuple):
    """Poisson regression for a crude rate or a count, and otherwise unweighted least squares."""

    panel: Panel
    is_poisson: bool
    fitted: two_way.TwoWay
    clusters: dict[str, np.ndarray]  # by `area` and, if there are enough, by `region`

    def coefficients(self) -> pd.DataFrame:
        """For one unit of each exposure, with standard errors by each kind of cluster."""
        table = {"exposure": self.panel.home.columns, "coefficient": self.fitted.slopes}
        for name, clusters in self.clusters.items():
            table[f"SE by {name}"] = np.sqrt(np.diag(self.fitted.clustered(clusters)))
        model = "Poisson, on the log rate" if self.is_poisson else "least squares"
        labels = {"exposures": self.panel.name, "model": model, "rows": len(clusters)}
        warning = columns_for(self.panel.caveats) if self.panel.caveats else {}
        return pd.DataFrame(labels | table | warning | self.panel.behind())

    def effect(self, change: Shift | Slope) -> Effect:
        """With the broadest clusters; on the log scale, for a Poisson regression."""
        shift, multiple = (
            change.probe(self.panel.home, 1) if isinstance(change, Slope) else (change, 1)
        )
        amounts = multiple * shift.amounts(self.panel.home_sd).to_numpy()
        clusters = list(self.clusters.values())[-1]
        sd = np.sqrt([amounts @ self.fitted.clustered(clusters) @ amounts])
        found = Weighted(float(amounts @ self.fitted.slopes), sd, len(np.unique(clusters)) - 1)
        return Effect.from_influence(found, len(clusters)).with_caveats(self.panel.caveats)


def fit(panel: Panel) -> UsualModel:
    years, events = panel.layout(), panel.events
    kept = np.ones(len(panel), bool)
    # An area or a year without events, and an area seen once, say nothing about the slopes.
    for level in (years.area, years.period) if events is not None else ():
        kept &= np.bincount(level, events)[level] > 0
    kept &= np.bincount(years.area, kept)[years.area] > 1
    if len(np.unique(years.area[kept])) < 2:
        raise InputError("too few areas have two years")
    area, period = (pd.factorize(level[kept])[0] for level in (years.area, years.period))
    home = panel.home.to_numpy()[kept]
    if events is None or years.people is None:
        fitted = two_way.least_squares(panel.outcome.to_numpy()[kept], home, area, period)[0]
    else:
        offset = np.log(years.people[kept])
        fitted = two_way.poisson(events.to_numpy()[kept], offset, home, area, period)
    clusters = {"area": area}
    if panel.region is not None and panel.region[kept].nunique() >= FEWEST_REGIONS:
        clusters["region"] = pd.factorize(panel.region[kept], use_na_sentinel=False)[0]
    return UsualModel(panel, events is not None, fitted, clusters)


def rows(model: UsualModel, shift: Shift, slope: Slope) -> pd.DataFrame:
    """The shift's effect in the outcome's units, and the slope's as `quoting.quoted` gives it."""
    panel = model.panel
    labels: dict[str, object] = {
        "estimator": "regression",
        "exposures": panel.name,
        "variant": VARIANT,
    }
    labels |= {"mobility": False, "spatial": False, "clustered_by": list(model.clusters)[-1]}
    of_shift, of_slope, mean = model.effect(shift), model.effect(slope), panel.outcome.mean()
    of_shift = of_shift.with_caveats(positivity.caveats(panel.sections[-1], shift, mobility=False))
    if model.is_poisson:
        of_shift = of_shift.mapped(lambda log_ratio: mean * np.expm1(log_ratio))
    quoted = {"policy": slope.name}
    if panel.rate_per is not None:
        baseline = 1 if model.is_poisson else np.average(panel.outcome, weights=panel.population)
        of_slope = of_slope.mapped(lambda change: np.exp(change / baseline))
        quoted |= {"scale": "ratio", "average": panel.averages[-1]}
    return effects.frame([of_shift.row(**labels), of_slope.row(**labels, **quoted)])
