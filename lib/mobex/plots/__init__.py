"""Figures: a tidy frame goes in, with the study for its labels, and a figure comes out."""

from mobex.plots.diagnostics import balance, density_ratios, trace
from mobex.plots.effects import across_years, by_model, by_part, estimators_compared
from mobex.plots.explorers import MapExplorer
from mobex.plots.exposures import exposure_trends, home_against_away
from mobex.plots.maps import exposure_maps
from mobex.plots.travel import locality, time_at_home

__all__ = [
    "MapExplorer",
    "across_years",
    "balance",
    "by_model",
    "by_part",
    "density_ratios",
    "estimators_compared",
    "exposure_maps",
    "exposure_trends",
    "home_against_away",
    "locality",
    "time_at_home",
    "trace",
]
