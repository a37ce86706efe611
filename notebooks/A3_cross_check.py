# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Check against PyMC
#
# mobex has samplers of its own, because they are far faster. Do they give what independent software
# gives? Here the last year's headline effect comes from each of them and from PyMC, all without
# spatial effects.
#
# `pymc` samples the very model of `basis`, so the two should differ by Monte Carlo error alone.
# `pymc-bart` has other priors and fewer trees than `bart`, so expect a similar answer and not the
# same one. Its forests come back in no order, so it has no R-hat.

# %% tags=["parameters"]
study = "params/demo.yml"  # the study file
out = None  # where results go; None means outputs/<name>

# %%
import mobex
from mobex import plots
from mobex.analyses import cross_check, findings

study = mobex.load_study(study, out)
study

# %%
effects = cross_check.estimate(study)
plots.intervals(study, effects, by="estimator")

# %%
findings.table(study, effects, ["year"], "estimator")

# %%
cross_check.describe(study, effects)

# %%
study.record(effects)
