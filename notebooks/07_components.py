# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Components
#
# Which pollutants drive the mixture's effect? Each is shifted alone while the others stay as they
# are, and then each of the study's named `components` together. The mixture's own fit answers
# these; nothing is fitted again.

# %% tags=["parameters"]
study = "params/demo.yml"  # the study file
out = None  # where results go; None means outputs/<name>
year = None  # the year of the outcome; None means the last
estimator = "all"  # a name, or a list of names; "all" means the study's own

# %% tags=["declarations"]
question = "What is the effect?"
needs = ["outcome", "reuse", ["mixture", "draws"]]
reads = ["main_effects", "robustness"]

# %%
import mobex
from mobex import plots
from mobex.analyses import components, positivity
from mobex.prose import findings, notices, tables

study = mobex.open_study(study, out)
estimators = study.resolve_estimators(estimator, needs)
notices.skipped(study, ["reuse", "mixture"], estimator)

# %%
notices.shifts(study)

# %% [markdown]
# ## One at a time
#
# Pollutants rise and fall together, so the data say less about one than about all. Expect wide
# intervals, and estimates that offset each other. With many intervals, one that excludes zero may
# do so by chance.

# %%
parts = {name: [name] for name in study.settings.all_exposures} | study.settings.components
shifts = {name: components.shifts(study.shift(name), parts) for name in study.exposure_sets}

fits = [study.fit(year, name, exposures) for name in estimators for exposures in shifts]
effects = mobex.combine(fit.effects(shift) for fit in fits for shift in shifts[fit.data.name])
study.record(effects, "components")
plots.intervals(study, effects, by="policy")

# %%
tables.estimates(study, effects, ["exposures", "policy"], "estimator")

# %%
findings.components(study, effects)

# %% [markdown]
# ## Does each shift stay within the data?
#
# Moving one pollutant away from its companions can leave the data sooner than moving them all, so
# each shift has its own check. The measures are those of the positivity page: a share beyond the
# edge near 0.01 is harmless, and one above 0.9 earns a warning.

# %%
reach = mobex.combine(
    positivity.check(study.cross_section(year, name), shift, parts=["total"])
    for name in shifts
    for shift in shifts[name]
)
shown = reach.filter(["exposures", "policy", "distance", "share_beyond_edge"])
tables.table(study, shown, "How far each shift reaches")

# %% [markdown]
# ## Exposure-response curves
#
# Each curve is the mean outcome if one pollutant stood at that level everywhere, less that at its
# median, with a 95% band. The others stay as observed. The curve away from home should be the
# flatter, since people spend less time there. A curve runs from the 1st to the 99th percentile, and
# its ends rest on few areas. Only the models of the outcome give curves.

# %%
plots.curves(study, components.curves(fits))
