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
from mobex.analyses import (
    availability,
    exposures,
    findings,
    gate,
    methods_text,
    noisy_mobility,
    panel,
    panel_trees,
    policy,
    policy_findings,
    pooling,
    positivity,
    sensitivity,
    spatial,
    summary,
    travel,
    verdict,
)
from mobex.display import heading

study = mobex.load_study(study, out)
effects = summary.recorded(study, "main_effects")
totals = findings.select(effects)
headline, *other_sets = study.exposure_sets

# %%
robustness = summary.recorded(study, "robustness")
both_panels = summary.recorded(study, "panel_differencing")
display(findings.describe_study(study, effects, headline))
verdict.conclusion(study, robustness, effects, both_panels)

# %% [markdown]
# The estimators rest on different models, such as smooth curves (`basis`), regression trees
# (`bart`) and weighting (`ipw`). A result on which they agree does not hinge on the form of one
# model. (The paper's figure 9.)

# %%
headline_totals = totals[totals["exposures"] == headline]
with_mobility = headline_totals[headline_totals["mobility"]]
plots.across_years(study, with_mobility, "estimator", panels=["exposures", "model"])

# %%
findings.table(study, with_mobility, ["year"], "estimator")

# %% [markdown]
# ## All years together
#
# This is the mean of the yearly estimates. The same areas recur, so its interval is wider than if
# the years were independent. The effects for a unit and for an interquartile range extend the slope
# at the observed exposures; in a mixture, one pollutant's is with the others held fixed.

# %%
pooled = pooling.estimate(study, effects)
study.record(pooled)
pooling.table(study, pooled)

# %% [markdown]
# ## How far to trust this
#
# Each year's estimate is shown here under every specification; that year's robustness page has the
# numbers, the placebos and the checks of the model.

# %%
plots.specifications(study, robustness)

# %% [markdown]
# - These are effects on areas, not on individuals, and they are causal only if the covariates hold
#   every common cause of pollution and the outcome. The estimators share that assumption, so their
#   agreement is no test of it.
# - The same areas recur every year, so the years are not independent confirmations.

# %%
findings.describe_errors(study)

# %%
study

# %%
summary.gaps(study)

# %% [markdown]
# Does the shift stay within the data? This is the worst of all years.

# %%
positivity.describe(summary.table(study, "positivity"))

# %% [markdown]
# ## Does mobility change the answer?
#
# Each year has three estimates. Where the middle one, which adjusts for time at home but ignores
# the air away, is close to the left one, exposure away adds little. The shift is the same in every
# year. (The paper's figure 2.)

# %%
plots.across_years(study, headline_totals, "model", panels=["exposures", "estimator"])

# %%
findings.table(study, headline_totals, ["year", "estimator"], "model")

# %% [markdown]
# Any other exposure sets follow, each fitted without the others. They have not been tried under
# other specifications, so no conclusion is drawn for them. (The paper's figure 15.)

# %%
for name in other_sets:
    rows = totals[totals["exposures"] == name]
    display(heading(name), findings.describe_study(study, effects, name))
    display(plots.across_years(study, rows, "model", panels=["exposures", "estimator"]))
    display(findings.table(study, rows, ["year", "estimator"], "model"))

# %% [markdown]
# ## Do neighbours change the answer?
#
# An estimate that moves far once neighbours are allowed for was resting on broad regional patterns,
# which many things besides pollution share. (The paper's figure 12.)

# %%
neighbours = spatial.labelled(summary.recorded(study, "spatial"))
display(availability.notice(study, "spatial"))
display(plots.across_years(study, neighbours, "series", panels=["estimator"]))
findings.table(study, neighbours, ["year", "estimator"], "series")

# %% [markdown]
# ## Could confounding explain it?
#
# The intervals below allow for an unmeasured confounder as strong as the covariate that moves the
# estimate most: on average, and at worst. Each year's page tries every covariate. (The paper's
# figures 10 and 11.)

# %%
confounded = sensitivity.labelled(summary.recorded(study, "sensitivity"))
display(plots.across_years(study, confounded, "series", panels=["estimator", "exposures"]))
findings.table(study, confounded, ["exposures", "year", "estimator"], "series")

# %% [markdown]
# Changes within areas are free of confounders that stay the same, and comparisons within a region
# and year are free of those that the region shares. (The paper's figure 5.)

# %%
by_lag = panel.by_lag(both_panels).query("mobility")
display(availability.notice(study, "differencing"), availability.notice(study, "stacked"))
display(plots.across_years(study, by_lag, "series", panels=["exposures"]))
display(findings.table(study, by_lag, ["exposures", "year"], "series"))
display(panel.describe_differenced(study, both_panels), panel.describe_stacked(study, both_panels))
panel_trees.describe(study, both_panels)

# %% [markdown]
# ## Who is most affected?
#
# A group that ranks high year after year is the more credible. Below the ranks are the groups at
# the top and bottom of each list, and the difference between them. Only `bart` can find effects
# that differ with the covariates. (The paper's figure 3.)

# %%
groups = summary.recorded(study, "gate")
extremes = gate.extremes(groups)
display(availability.notice(study, "gate"), plots.ranks(study, gate.ranks(groups)))
display(plots.across_years(study, extremes, "series", panels=["estimator"]))
findings.table(study, extremes, ["estimator", "year"], "series")

# %% [markdown]
# ## Which pollutants?
#
# Each is shifted alone, and then each named group, while the rest stay as they are. (The paper's
# figure 4.)

# %%
parts = summary.recorded(study, "components")
display(availability.notice(study, "single_exposures"))
display(plots.across_years(study, parts, "estimator", panels=["exposures", "policy"]))
findings.table(study, parts, ["exposures", "policy", "year"], "estimator")

# %% [markdown]
# ## What would the policies do?
#
# Each year's policy page says what each one is, and who gains. Beside every answer stand simpler
# models. Where one has the opposite sign, or a policy extrapolates, the number is marked, and
# supports no conclusion.

# %%
policies = policy_findings.totals(study, summary.recorded(study, "policy"))
scale = policy.main_scale(study)[1]
display(availability.notice(study, "policy"))
display(
    plots.across_years(study, policies.query("variant == 'main'"), "estimator", ["policy"], scale)
)
findings.table(study, policy_findings.by_model(policies), ["policy", "year"], "model", scale)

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
plots.exposure_trends(study, summary.table(study, "exposures"))

# %% [markdown]
# Errors in the flows matter little if the estimate stays near the dashed line when noise is added
# to them. (The paper's figure 16.)

# %%
plots.noisy_mobility(study, noisy_mobility.latest(summary.table(study, "noisy_mobility")))

# %% [markdown]
# ## Methods
#
# Written from this run's settings, as a start for your own.

# %%
methods_text.paragraph(study, effects)
