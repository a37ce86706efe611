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

# %% tags=["declarations"]
question = "Can it be trusted?"
needs = ["outcome"]
requested_by = "cross_check"
slow = True

# %%
import mobex
from mobex import plots
from mobex.prose import findings, tables

study = mobex.open_study(study, out)
study

# %%
pairs = {"basis": "pymc", "bart": "pymc-bart"}
fits = [study.fit(None, name, spatial=False) for pair in pairs.items() for name in pair]
effects = mobex.combine(fit.effects(study.shift()) for fit in fits)
plots.intervals(study, effects, by="estimator")

# %%
tables.estimates(study, effects, ["year"], "estimator")

# %%
findings.cross_check(study, effects, pairs)

# %%
study.record(effects, "cross_check")
