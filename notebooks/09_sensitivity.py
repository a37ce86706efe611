# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Sensitivity
#
# How wrong would the assumptions have to be to change the answer? This page tries two failures: a
# confounder that nobody measured, and flows that misstate where people spend their time.

# %% tags=["parameters"]
study = "params/demo.yml"  # the study file
out = None  # where results go; None means outputs/<name>
year = None  # the year of the outcome; None means the last
estimator = "all"  # a name, or a list of names; "all" means the study's own
strength_with_exposures = 1.0  # the confounder's, in multiples of a measured covariate's
strength_with_outcome = 1.0
noise = None  # whether to add noise to mobility; None means for basis, in the last year
replicates = 200  # at each level of noise

# %% tags=["declarations"]
question = "Can it be trusted?"
needs = ["outcome", "sensitivity"]
reads = ["main_effects", "robustness"]

# %%
import pandas as pd
from IPython.display import display

import mobex
from mobex import plots
from mobex.analyses import bias_formulas, noisy_mobility, sensitivity
from mobex.analyses.confounding import Benchmarks
from mobex.plots.explorers import ConfounderExplorer
from mobex.prose import checks, notices, tables

study = mobex.open_study(study, out)
estimators = study.resolve_estimators(estimator, needs)
notices.skipped(study, needs, estimator)

# %% [markdown]
# ## An unmeasured confounder
#
# Suppose that something unmeasured is as strong as one of the covariates. There are four intervals:
#
# - **As fitted** assumes that there is no such thing.
# - **With a confounder** is the paper's. The confounder is like the covariate whose removal moves
#   the estimate most, and its effect on the outcome may be of either sign. It averages over these,
#   so it is no bound.
# - **Plain benchmark** widens the fitted interval by the largest bias that a confounder could cause
#   if it explained as much of the exposures and of the outcome as some covariate does.
# - **Worst case** does so by the formal bound of Cinelli and Hazlett, again for whichever covariate
#   gives most. Where a covariate predicts the exposures very well, there is no bound.

# %%
cases = []
for exposures in study.exposure_sets if estimators else []:
    shift = study.shift(exposures)
    benchmarks = Benchmarks(study.fit(year, "basis", exposures), shift)
    for name in estimators:
        cases.append(sensitivity.Sensitivity(study.fit(year, name, exposures), shift, benchmarks))

# %%
strength = (strength_with_exposures, strength_with_outcome)
effects = mobex.combine(case.effects(strength) for case in cases)
study.record(effects, "sensitivity", strength=strength)
tables.estimates(study, sensitivity.labelled(effects), ["estimator", "series"], "exposures")

# %%
ConfounderExplorer(study, cases, strength)

# %%
checks.confounding(study, effects)

# %% [markdown]
# ## Every covariate as a benchmark
#
# Strength is a partial R²: the share of the variance left over that the confounder explains. Each
# contour joins the strengths that could leave the estimate at one value, and each dot is a
# confounder like one covariate. A dot beyond the heavy line could reverse the sign. The dots are
# the plain benchmarks; the table has the worst cases too.

# %%
for case in cases:
    like_each = case.by_covariate(strength)
    display(plots.confounding_contours(study, like_each), checks.confounders(study, like_each))

# %% [markdown]
# ## Noise in mobility
#
# Flows come from samples, and often from other people than those studied. Here time at home,
# exposure away, or both get random noise, and the basis model is solved again each time. Look at
# how far the boxes drift from the dashed line, compared with the width of the intervals above. It
# is done for the Bayesian regression in the study's last year, unless `noise` says otherwise.
# (The paper's figure 16.)

# %%
noisy = pd.DataFrame()
if noise or (noise is None and "basis" in estimators and study.is_last_year(year)):
    noisy = noisy_mobility.replicate(study.fit(year, "basis"), study.shift(), replicates=replicates)
study.record(noisy, "noisy_mobility", replicates=replicates)
plots.noisy_mobility(study, noisy)

# %%
checks.noisy_mobility(study, noisy)

# %% [markdown]
# ## What theory predicts
#
# For one pollutant with a straight-line effect, equal at home and away, the bias has closed forms
# (sections 3 and 4 of the paper). Here they are at this study's own time at home, $\tau$, and
# correlations, in percent of the effect. They take no covariates into account.

# %%
tables.table(study, bias_formulas.for_study(study, year), "Bias, in % of the effect", digits=2)
