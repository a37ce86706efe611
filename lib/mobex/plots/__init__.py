"""Figures: a tidy frame goes in, with the study for its labels, and a figure comes out.

Each takes `ax`, to draw on axes of your own.
"""

from mobex.plots.checks import predictive_shape, residuals
from mobex.plots.diagnostics import balance, density_ratios, trace
from mobex.plots.effects import (
    across_years,
    comparisons,
    curves,
    intervals,
    main_estimates,
    ranks,
    specifications,
)
from mobex.plots.exposures import exposure_by_group, exposure_trends, gap_trends, home_against_away
from mobex.plots.maps import exposure_maps, policy_gains, spatial_effects
from mobex.plots.policies import policy_effects, where_to_act
from mobex.plots.sensitivity import confounding_contours, noisy_mobility
from mobex.plots.simulations import formula_against_simulation, simulation_study
from mobex.plots.travel import locality, time_at_home

__all__ = [
    "across_years",
    "balance",
    "comparisons",
    "confounding_contours",
    "curves",
    "density_ratios",
    "exposure_by_group",
    "exposure_maps",
    "exposure_trends",
    "formula_against_simulation",
    "gap_trends",
    "home_against_away",
    "intervals",
    "locality",
    "main_estimates",
    "noisy_mobility",
    "policy_effects",
    "policy_gains",
    "predictive_shape",
    "ranks",
    "residuals",
    "simulation_study",
    "spatial_effects",
    "specifications",
    "time_at_home",
    "trace",
    "where_to_act",
]
