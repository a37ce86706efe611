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

# %%
import mobex
from mobex import plots
from mobex.analyses import availability, findings, panel, panel_trees

study = mobex.load_study(study, out)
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
availability.notice(study, "differencing")

# %%
differenced = panel.differenced(study)
by_lag = panel.by_lag(differenced)
plots.across_years(study, by_lag, "series", panels=["exposures", "model"])

# %%
findings.table(study, by_lag, ["exposures", "lag", "year"], "model")

# %%
panel.describe_differenced(study, differenced)

# %% [markdown]
# ## Areas within a region and year
#
# All analysed years go into one model, with a level for each region in each year. That absorbs
# whatever a region shares at a time, such as its health policy or a bad flu season. The same areas
# recur, so the interval is clustered: by region where there are at least 20, and otherwise by area.
# Clusters of single areas do not allow for neighbours being alike.

# %%
availability.notice(study, "stacked")

# %%
stacked = panel.stacked(study)
plots.intervals(study, findings.select(stacked), by="model")

# %%
findings.table(study, findings.select(stacked), ["exposures"], "model")

# %%
panel.describe_stacked(study, stacked)

# %% [markdown]
# ## Trees, within areas
#
# Here `bart` has a level for every area and one for every year, so that it too learns only from how
# areas change relative to each other. It needs no assumption about the shape of the effect. An
# area's errors may persist from year to year, so the interval is widened by as much as clustering
# widens a spline model's.

# %%
availability.notice(study, "panel_trees")

# %%
trees = panel_trees.estimate(study)
panel_trees.describe(study, trees)

# %%
study.record(trees)
study.record(differenced)
study.record(stacked)
