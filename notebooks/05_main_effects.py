# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Main effects
#
# What would happen to the outcome if pollution shifted a little, everywhere at once? The shift
# changes each area's exposure at home by $\Delta W$, and through travel its exposure away by
# $\Delta G$. The effect is the mean difference that this makes over the $n$ areas:
#
# $$\omega = \frac1n \sum_i [ Y_i(W_i + \Delta W_i, G_i + \Delta G_i) - Y_i(W_i, G_i) ]$$

# %% tags=["parameters"]
study = "params/demo.yml"  # the study file
out = None  # where results go; None means outputs/<name>
year = None  # the year of the outcome; None means the last
estimator = "all"  # a name from the list below, or a list of names; "all" means the study's own

# %% tags=["declarations"]
question = "What is the effect?"
needs = ["outcome"]

# %%
from IPython.display import display

import mobex
from mobex import plots
from mobex.analyses import diagnostics
from mobex.plots.explorers import EffectExplorer
from mobex.prose import findings, notices, tables

study = mobex.open_study(study, out)
estimators = study.resolve_estimators(estimator)
study.cross_section(year)

# %%
shifts = {name: study.shift(name) for name in study.exposure_sets}
notices.shifts(study)

# %% [markdown]
# ## What must be true
#
# An estimate is a causal effect only under three assumptions (section 6.1 of the paper).
#
# 1. **No unmeasured confounding.** The covariates hold every common cause of pollution and the
#    outcome. No data can confirm this, and it is the likeliest to fail. Ask what else differs
#    between clean and polluted areas: smoking, climate, access to care.
# 2. **Positivity.** Areas like the shifted ones exist. The positivity page checks this.
# 3. **The right exposure mapping.** Other areas' pollution matters only through its average over
#    the time spent there. That suits long-term exposure better than short peaks, and it needs flows
#    that describe the people whose outcome is counted.

# %%
notices.spatial_errors(study, estimators)

# %% [markdown]
# ## The models
#
# - **Bayesian regression** (`basis`) fits a smooth curve to each pollutant and covariate, with a
#   prior that pulls the curve away from home towards the curve at home. It has no interactions.
# - **Regression trees** (`bart`) add up many small trees, which find curves and interactions by
#   themselves. They pay with wider intervals.
# - **Weighting** (`ipw`) reweights the observed areas until they resemble the shifted ones, with no
#   model of how pollution acts. It is noisy when populations are small or the shift is large.
# - The **doubly robust** estimator (`dr`) joins those weights to a model of the outcome, and is
#   right if either is.
# - `pymc` and `pymc-bart` are the first two models as PyMC samples them: slower, and open to
#   editing. `pymc` can also model counts of events, and then gives rate ratios.
#
# Each is fitted three times: **with mobility**; with home exposure and **time at home only**; and
# **without mobility**, as most studies are. If the second agrees with the first, any difference
# from the third comes from adjusting for time at home, and not from the air that people travel to.

# %%
fits = [
    study.fit(year, name, exposures, mobility=mobility)
    for name in estimators
    for exposures in study.exposure_sets
    for mobility in (True, "tau_only", False)
]
# A model of your own is one more line, such as:
# fits.append(study.fit(year, "basis", degree=1, variant="straight lines"))

# %%
rows = []
for fit in fits:
    shift = shifts[fit.data.name]
    parts = ["total", "direct", "spillover"] if fit.mobility is True else ["total"]
    rows.append(fit.effects(shift, part=parts, average=fit.data.averages))
    if fit.gives_ratios:
        rows.append(fit.rate_ratios(shift))
effects = mobex.combine(rows)
study.record(effects, "main_effects")

# %% [markdown]
# ## The total effect
#
# Look at which side of zero the intervals lie, and at how far mobility moves them. The three models
# use the same data, so whether their intervals overlap is no test of a difference between them.

# %%
on_areas = effects.query("scale == 'outcome' and average == 'units'")
totals = on_areas.query("part == 'total'")
plots.intervals(study, totals, by="model")

# %%
tables.estimates(study, totals, ["estimator", "exposures"], "model")

# %%
findings.main_effects(study, totals)

# %% [markdown]
# ## At home and away
#
# The **direct** part moves exposure at home alone. The **spillover** is what moving exposure away
# then adds. They sum to the total, but are less certain than it, since the two exposures are so
# alike. Be wary of a spillover far out of proportion to the time that people spend away: it is more
# likely to be regional confounding than an effect of travel.

# %%
divided = on_areas.query("mobility and variant == 'main'")
plots.intervals(study, divided, by="part")

# %%
tables.estimates(study, divided, ["estimator", "exposures"], "part")

# %% [markdown]
# ## The average person
#
# So far every area has counted once, as in the paper. Here each counts by its population, which
# gives the change for the study population as a whole.

# %%
on_people = effects.query("scale == 'outcome' and average == 'people' and part == 'total'")
tables.estimates(study, on_people, ["estimator", "exposures"], "model", subject="Over people")

# %%
ratios = effects.query("scale == 'ratio'")
tables.estimates(study, ratios, ["estimator", "exposures"], "model", tables.RATE_RATIOS)

# %% [markdown]
# ## Did the fitting work?
#
# For a sampler, the chains should overlap like one fuzzy band. ArviZ's R-hat should be at
# most 1.01, and its effective sample size (ESS) at least 400. An effect that misses either carries
# a warning.
#
# For `ipw` and `dr`, the weighted areas should match the shifted ones in mean and in variance, with
# no weight so large that a few areas decide the answer.

# %%
for fit in fits:
    if fit.mobility is True and fit.data.name == study.exposure_sets[0]:
        if fit.is_sampled:
            display(plots.trace(study, diagnostics.chains(fit, shifts[fit.data.name])))
        else:
            display(plots.balance(study, diagnostics.balance(fit, shifts[fit.data.name])))

# %%
display(
    tables.table(study, diagnostics.convergence(study, fits), "Convergence of the chains", digits=4)
)
tables.table(study, diagnostics.weights(study, fits), "The weights")

# %% [markdown] tags=["interactive"]
# ## Other shifts and subgroups
#
# A stored fit answers other questions without sampling again. The slider is in the SDs of the
# study's own shift, which are the same in every year; `mobex.Shift(sd=)` uses this year's alone.

# %% tags=["interactive"]
EffectExplorer(study, year, study.resolve_estimators(estimator, needs=["draws", "reuse"]))
