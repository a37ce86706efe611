# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Summary
#
# People breathe the air of their home area, and of the places that they travel to. This report
# estimates what a small change in pollution would do to their health, counting both.

# %% tags=["parameters"]
study = "params/demo.yml"  # the study file
out = None  # where results go; None means outputs/<name>

# %%
from IPython.display import display

import mobex
from mobex import plots
from mobex.analyses import exposures, findings, positivity, summary, travel
from mobex.display import heading

study = mobex.load_study(study, out)
effects = summary.main_effects(study)
totals = findings.select(effects)
headline, *other_sets = study.exposure_sets

# %%
findings.describe_study(study, effects, headline)

# %% [markdown]
# The three estimators rest on different models: smooth curves (`basis`), regression trees (`bart`)
# and weighting (`ipw`). A result on which they agree does not hinge on the form of one model. (The
# paper's figure 9.)

# %%
plots.estimators_compared(study, totals, headline)

# %%
with_mobility = totals[totals["mobility"] & (totals["exposures"] == headline)]
findings.table(study, with_mobility, ["year"], "estimator")

# %% [markdown]
# ## How far to trust this
#
# - These are effects on areas, not on individuals, and they are causal only if the covariates hold
#   every common cause of pollution and the outcome. The estimators share that assumption, so their
#   agreement is no test of it.
# - The intervals take the areas' errors as independent. Neighbouring areas often share causes that
#   no covariate measures. Then the intervals are too narrow, and even the sign can be wrong.
# - The same areas recur every year, so the years are not independent confirmations.

# %%
study

# %%
summary.gaps(study)

# %% [markdown]
# Does the shift stay within the data? This is the worst of all years.

# %%
positivity.describe(study.results.table("positivity"))

# %% [markdown]
# ## Does mobility change the answer?
#
# Each year has three estimates. Where the middle one, which adjusts for time at home but ignores
# the air away, is close to the left one, exposure away adds little. The shift is the same in every
# year. (The paper's figure 2.)

# %%
plots.across_years(study, totals, headline)

# %%
findings.table(study, totals[totals["exposures"] == headline], ["year", "estimator"], "model")

# %% [markdown]
# Any other exposure sets follow, each fitted without the others. (The paper's figure 15.)

# %%
for name in other_sets:
    rows = totals[totals["exposures"] == name]
    display(heading(name), findings.describe_study(study, effects, name))
    display(plots.across_years(study, totals, name))
    display(findings.table(study, rows, ["year", "estimator"], "model"))

# %% [markdown]
# ## Where people spend their time
#
# Mobility can matter only as far as people leave home (the paper's figure 13), and as far as the
# air that they go to is different (figures 1 and 14, for the last year).

# %%
at_home = travel.time_at_home(study)
display(plots.time_at_home(study, at_home), travel.describe_time(travel.by_region(at_home)))

# %%
areas = exposures.by_area(study, study.years[-1])
display(plots.exposure_maps(study, areas), plots.home_against_away(study, areas))
exposures.describe(study, study.years[-1], exposures.compare(areas))

# %% [markdown]
# Over the years, look for falling levels, and for whether home and away exposure drift apart.

# %%
plots.exposure_trends(study, study.results.table("exposures"))
