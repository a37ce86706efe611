# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Positivity
#
# Can these data speak to the shift at all? To learn what would happen to an area with more
# pollution, we need areas like it that really have that much. Where there are none, an estimate
# comes from the shape of the model and not from the data. This is the one identifying assumption
# that can be checked.

# %% tags=["parameters"]
study = "params/demo.yml"  # the study file
out = None  # where results go; None means outputs/<name>
year = None  # the year of the outcome; None means the last

# %% tags=["declarations"]
question = "Can it be trusted?"
needs = ["outcome"]

# %%
import pandas as pd

import mobex
from mobex import plots
from mobex.analyses import positivity
from mobex.prose import checks, notices, tables

study = mobex.open_study(study, out)
study.cross_section(year)

# %%
sections = {name: study.cross_section(year, name) for name in study.exposure_sets}
shifts = {name: study.shift(name) for name in study.exposure_sets}
notices.shifts(study)

# %% [markdown]
# ## How likely the shifted exposures are
#
# We model the exposures at home and away, given the covariates, as normal around a cubic trend with
# density $f$. For each area we then compare the shifted exposures with the observed ones:
#
# $$r_i = \frac{f(W_i + \Delta W_i, G_i + \Delta G_i \mid X_i)}{f(W_i, G_i \mid X_i)}$$
#
# Look for a narrow heap around one. A pile near zero means that the shift takes many areas where
# few are seen. Read the quantiles and not the mean, whose expected value is one for any shift.

# %%
ratios = pd.concat(positivity.density_ratios(sections[name], shifts[name]) for name in shifts)
plots.density_ratios(study, ratios)

# %%
quantiles = ratios.groupby("exposures", sort=False)["ratio"].describe([0.05, 0.5, 0.95])
tables.table(study, quantiles[["5%", "50%", "95%", "mean"]], "The ratio's quantiles and mean")

# %% [markdown]
# ## How far the shift goes
#
# Three measures, over the areas that each part of the effect moves:
#
# - **Distance** is the median length of the shift, in SDs of the exposures given the covariates.
#   It is larger for the direct and spillover parts, which move home and away exposure apart
#   although they nearly always go together.
# - **Outside range** is the share of shifted values that lie beyond all observed ones.
# - **Beyond edge** is the share of areas that land past the 99th percentile of all areas, in the
#   direction of their own shift. Above 0.9, the estimate gets a warning beside its number.

# %%
reach = pd.concat(positivity.check(sections[name], shifts[name]) for name in shifts)
tables.table(
    study, reach.drop(columns=["year", "policy", "change_beyond_edge"]), "How far the shift reaches"
)

# %%
checks.positivity(study, reach)

# %%
study.record(reach, "positivity")
