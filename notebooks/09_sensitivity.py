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
estimator = "all"  # one name; "all" means the study's list
strength_with_exposures = 1.0  # the confounder's, in multiples of a measured covariate's
strength_with_outcome = 1.0
noise = None  # whether to add noise to mobility; None means for basis, in the last year
replicates = 200  # at each level of noise

# %%
from IPython.display import display

import mobex
from mobex import plots
from mobex.analyses import availability, bias_formulas, findings, noisy_mobility, sensitivity
from mobex.display import table
from mobex.plots.explorers import explore_confounding

study = mobex.load_study(study, out)
year = study.resolve_year(year)
availability.notice(study, "sensitivity", estimator)

# %% [markdown]
# ## An unmeasured confounder
#
# Suppose that something unmeasured is as strong as the covariate whose removal moves the estimate
# most. There are three intervals:
#
# - **As fitted** assumes that there is no such thing.
# - **With a confounder** is the paper's: the confounder is tied to the exposures as that covariate
#   is, and its effect on the outcome may be of either sign. It averages over these, so it is no
#   bound.
# - **Worst case** widens the fitted interval by the largest bias that a confounder of that strength
#   could cause.
#
# In JupyterLab, the sliders under the table set the confounder's strength.

# %%
cases = sensitivity.analyse(
    study, year, estimator, (strength_with_exposures, strength_with_outcome)
)
effects = sensitivity.estimate(study, cases)
findings.table(study, sensitivity.labelled(effects), ["estimator", "exposures"], "series")

# %%
explore_confounding(study, cases)

# %%
sensitivity.describe(study, effects)

# %% [markdown]
# ## Every covariate as a benchmark
#
# Strength is a partial R²: the share of the variance left over that the confounder explains. Each
# contour joins the strengths that could leave the estimate at one value, and each dot is a
# confounder like one covariate. A dot beyond the heavy line could reverse the sign. Where a
# covariate predicts the exposures so well that the formal bound does not exist, its own R² stands
# in, marked *plain benchmark*.

# %%
for case in cases:
    display(plots.confounding_contours(study, case), sensitivity.benchmark_table(study, case))

# %% [markdown]
# ## Noise in mobility
#
# Flows come from samples, and often from other people than those studied. Here time at home,
# exposure away, or both get random noise, and the basis model is solved again each time. Look at
# how far the boxes drift from the dashed line, compared with the width of the intervals above. (The
# paper's figure 16.)

# %%
noisy = noisy_mobility.for_study(study, year, estimator, noise, replicates)
plots.noisy_mobility(study, noisy)

# %%
noisy_mobility.describe(study, noisy)

# %% [markdown]
# ## What theory predicts
#
# For one pollutant with a straight-line effect, equal at home and away, the bias has closed forms
# (sections 3 and 4 of the paper). Here they are at this study's own time at home, $\tau$, and
# correlations, as a share of the effect. They take no covariates into account.

# %%
table(bias_formulas.for_study(study, year))

# %%
study.record(noisy)
study.record(effects)
