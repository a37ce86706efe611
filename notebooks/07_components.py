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
estimator = "all"  # one name; "all" means the study's list

# %%
import mobex
from mobex import plots
from mobex.analyses import availability, components, findings
from mobex.display import table

study = mobex.load_study(study, out)
year = study.resolve_year(year)
availability.notice(study, "single_exposures", estimator)

# %%
findings.describe_shifts(study)

# %% [markdown]
# ## One at a time
#
# Pollutants rise and fall together, so the data say less about one than about all. Expect wide
# intervals, and estimates that offset each other. With many intervals, one that excludes zero may
# do so by chance.

# %%
effects = components.estimate(study, year, estimator)
plots.intervals(study, effects, by="policy")

# %%
findings.table(study, effects, ["exposures", "policy"], "estimator")

# %%
components.describe(study, effects)

# %% [markdown]
# ## Does each shift stay within the data?
#
# Moving one pollutant away from its companions can leave the data sooner than moving them all, so
# each shift has its own check. The measures are those of the positivity page: a share beyond the
# edge near 0.01 is harmless, and one above 0.9 earns a warning.

# %%
table(components.support(effects))

# %% [markdown]
# ## Exposure-response curves
#
# Each curve is the mean outcome if one pollutant stood at that level everywhere, less that at its
# median, with a 95% band. The others stay as observed. The curve away from home should be the
# flatter, since people spend less time there. A curve runs from the 1st to the 99th percentile, and
# its ends rest on few areas. Only the models of the outcome give curves.

# %%
plots.curves(study, components.curves(study, year, estimator))

# %%
study.record(effects)
