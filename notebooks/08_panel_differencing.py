# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Panel models
#
# Can the years themselves remove confounding? A yearly fit compares different areas, which differ
# in ways that no covariate records. The models here each give up part of that comparison, and
# with it some of those differences. The first two are forms of `basis`, and the last of `bart`.

# %% tags=["parameters"]
study = "params/demo.yml"  # the study file
out = None  # where results go; None means outputs/<name>

# %% tags=["declarations"]
needs = [["panel_lags", "regions", "years"]]
slow = True

# %%
import mobex
from mobex import plots
from mobex.analyses import panel, panel_trees
from mobex.prose import findings, notices, tables

study = mobex.open_study(study, out)
shifts = {name: study.shift(name) for name in study.exposure_sets}
study

# %% [markdown]
# ## Changes within areas
#
# The change in the outcome, $Y_{t} - Y_{t-l}$, is regressed on the changes in exposures and
# covariates over the same $l$ years. Whatever stays the same in an area cancels, measured or not.
# Each pair of years has its own intercept: mortality and pollution have both fallen nearly
# everywhere, and without one that shared trend would pass for an effect.
#
# Pollution acts slowly, so short gaps may miss part of its effect. Confounders that change over
# time remain. The effect is that of the usual shift, at the later year's exposures. (The paper's
# figure 5.)

# %%
notices.skipped(study, ["panel_lags", "yearly_exposures"])

# %%
differenced = mobex.combine(
    study.fit(year, "basis", name, mobility=mobility, since=year - lag).effects(shift)
    for year, lag in panel.year_pairs(study)
    for name, shift in shifts.items()
    for mobility in (True, False)
)
by_lag = panel.by_lag(differenced)
plots.across_years(study, by_lag, "series", panels=["exposures", "model"])

# %%
tables.estimates(study, by_lag, ["exposures", "lag", "year"], "model")

# %%
findings.panels(study, differenced)

# %% [markdown]
# ## Areas within a region and year
#
# All analysed years go into one model, with a level for each region in each year. That absorbs
# whatever a region shares at a time, such as its health policy or a bad flu season. The same areas
# recur, so the interval is clustered: by region where there are at least 20, and otherwise by area.
# Clusters of single areas do not allow for neighbours being alike.

# %%
notices.skipped(study, ["regions"])

# %%
stacked = mobex.combine(
    panel.stacked(study, name, shift, mobility)
    for name, shift in shifts.items()
    for mobility in (True, False)
    if study.has("regions")
)
plots.intervals(study, stacked, by="model")

# %%
tables.estimates(study, stacked, ["exposures"], "model")

# %%
findings.panels(study, stacked)

# %% [markdown]
# ## Trees, within areas
#
# Here `bart` has a level for every area and one for every year, so that it too learns only from how
# areas change relative to each other. It needs no assumption about the shape of the effect. An
# area's errors may persist from year to year, so the interval is widened by as much as clustering
# widens a spline model's.

# %%
notices.skipped(study, ["years", "yearly_exposures"])

# %%
trees = mobex.combine(
    panel_trees.estimate(study, name, shifts[name])
    for name in study.exposure_sets[:1]
    if "bart" in study.estimators and study.has("years", "yearly_exposures")
)
findings.panels(study, trees)

# %%
study.record(mobex.combine([differenced, stacked, trees]), "panel_differencing")
