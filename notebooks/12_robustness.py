# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Robustness
#
# How far can the headline be trusted? Another analyst could reasonably have chosen differently.
# This page changes one choice at a time, looks for effects that should not be there, and checks the
# model against the data. It uses `basis`, which is quick to fit again, and the headline exposures.
# The summary has the last word, since it also weighs the other estimators and years.

# %% tags=["parameters"]
study = "params/demo.yml"  # the study file
out = None  # where results go; None means outputs/<name>
year = None  # the year of the outcome; None means the last

# %%
from IPython.display import display

import mobex
from mobex import effects, plots
from mobex.analyses import (
    findings,
    mobility_matters,
    model_checks,
    placebos,
    specifications,
    verdict,
)
from mobex.analyses.linearised import Linearised
from mobex.display import table

study = mobex.load_study(study, out)
year = study.resolve_year(year)
main = Linearised(study.fit(year, "basis"))

# %%
varied, tests = specifications.estimate(study, main), placebos.estimate(study, main)
checks = effects.combined([varied, tests], "robustness")
verdict.conclusion(study, checks, *verdict.other_estimates(study, year))

# %% [markdown]
# ## Other specifications
#
# Look for a line on the other side of zero, and for one that moves further than the intervals are
# wide. Comparing only within regions takes the place of spatial effects, and is a blunter way to
# the same end.

# %%
plots.specifications(study, varied)

# %%
findings.table(study, varied, ["choice", "n"], "exposures")

# %% [markdown]
# ## Placebos
#
# Air cannot act on the past, on people who never breathe it, or on an outcome that it has no way to
# cause. If it seems to, something else goes with both pollution and health. The first two are added
# to the model beside the real exposures. A wide interval around zero is weak comfort.

# %%
display(placebos.table(study, tests), placebos.describe(study, tests))

# %% [markdown]
# ## Does mobility matter here?
#
# The three models share their data, so the differences between them have intervals of their own.

# %%
travel = mobility_matters.estimate(study, main)
findings.table(study, travel.query("role == 'difference'"), ["choice"], "exposures")

# %%
mobility_matters.describe(study, travel)

# %% [markdown]
# Next, the flows give way to networks that know nothing of travel. If the air away could as well be
# that of the adjacent areas, or of home itself, then the spillover is no evidence about travel. It
# then only shares out the effect in proportion to time.

# %%
networks = travel.query("role == 'network'")
display(plots.intervals(study, networks, by="choice", panels="part"))
findings.table(study, networks, ["choice"], "part")

# %% [markdown]
# ## Does the model fit?
#
# Each point is a group of areas. Means that stray from zero in a pattern show a curve that the
# model misses. SDs that stray from one show that the precision weights are off, and the intervals
# with them.

# %%
plots.residuals(study, model_checks.binned_residuals(study, main))

# %% [markdown]
# The estimate should not hang on a few areas. They are not named here, since that would tell of
# their outcomes; in the notebook, `model_checks.influence(study, main)` lists them.

# %%
model_checks.describe_influence(study, main)

# %% [markdown]
# Data simulated from the fitted model should leave residuals like the real ones. Skew and heavy
# tails are usual for rates in small areas, and harm the intervals little when there are many areas.
# Neighbours that are more alike than simulated do harm them.

# %%
replicates = model_checks.predictive(main)
display(plots.predictive_shape(study, model_checks.predictive_shape(replicates)))
table(model_checks.predictive_checks(main, replicates), "Posterior predictive checks")

# %%
study.record(effects.combined([checks, travel], "robustness"))
