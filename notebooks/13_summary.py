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
from mobex.analyses import exposures, gate, panel, pooling, sensitivity, spatial, travel
from mobex.prose import checks, data, findings, methods, notices, policies, scales, tables, verdict
from mobex.prose.text import heading
from mobex.workbook.runs import not_run

study = mobex.open_study(study, out)
recorded = study.results.estimates
effects, robustness = recorded("main_effects"), recorded("robustness")
totals = effects.query("part == 'total' and average == 'units' and scale == 'outcome'")
headline, *other_sets = study.exposure_sets

# %%
pooled = scales.with_percent(study, pooling.estimate(study, effects, robustness), effects)
study.record(pooled, "summary")

# %%
both_panels = recorded("panel_differencing")
display(findings.all_years(study, effects, headline))
verdict.conclusion(study, robustness, effects, both_panels)

# %% [markdown]
# The estimators rest on different models, such as smooth curves (`basis`), regression trees
# (`bart`) and weighting (`ipw`). A result on which they agree does not hinge on the form of one
# model. (The paper's figure 9.)

# %%
headline_totals = totals[totals["exposures"] == headline]
with_mobility = headline_totals.query("mobility and variant == 'main'")
plots.across_years(study, with_mobility, "estimator", panels=["exposures", "model"])

# %%
tables.estimates(study, with_mobility, ["year"], "estimator")

# %% [markdown]
# ## All years together
#
# This is the mean of the yearly estimates. The same areas recur, so its interval is wider than if
# the years were independent. The effects for a unit and for an interquartile range extend the slope
# at the observed exposures; in a mixture, one pollutant's is with the others held fixed.

# %%
findings.pooled(study, recorded("summary"))

# %% [markdown]
# ## How far to trust this
#
# Each year's estimate is shown here under every specification; that year's robustness page has the
# numbers, the placebos and the checks of the model.

# %%
plots.specifications(study, robustness[robustness["exposures"] == headline])

# %% [markdown]
# - These are effects on areas, not on individuals, and they are causal only if the covariates hold
#   every common cause of pollution and the outcome. The estimators share that assumption, so their
#   agreement is no test of it.
# - The same areas recur every year, so the years are not independent confirmations.

# %%
notices.spatial_errors(study, study.estimators)

# %%
study

# %%
notices.gaps(study, not_run(study))

# %% [markdown]
# Does the shift stay within the data? This is the worst of all years.

# %%
checks.positivity(study, study.results.table("positivity"))

# %% [markdown]
# ## Does mobility change the answer?
#
# Each year has three estimates. Where the middle one, which adjusts for time at home but ignores
# the air away, is close to the left one, exposure away adds little. The shift is the same in every
# year. (The paper's figure 2.)

# %%
plots.across_years(study, headline_totals, "model", panels=["exposures", "estimator"])

# %%
tables.estimates(study, headline_totals, ["year", "estimator"], "model")

# %% [markdown]
# Any other exposure sets follow, each fitted without the others. (The paper's figure 15.)

# %%
for name in other_sets:
    rows = totals[totals["exposures"] == name]
    display(heading(name), findings.all_years(study, effects, name))
    display(verdict.conclusion(study, robustness, effects, both_panels, name))
    display(plots.across_years(study, rows, "model", panels=["exposures", "estimator"]))
    display(tables.estimates(study, rows, ["year", "estimator"], "model"))

# %% [markdown]
# ## Do neighbours change the answer?
#
# An estimate that moves far once neighbours are allowed for was resting on broad regional patterns,
# which many things besides pollution share. (The paper's figure 12.)

# %%
neighbours = spatial.labelled(recorded("spatial"))
display(notices.skipped(study, ["neighbours"]))
display(plots.across_years(study, neighbours, "series", panels=["estimator"]))
tables.estimates(study, neighbours, ["year", "estimator"], "series")

# %% [markdown]
# ## Could confounding explain it?
#
# The intervals below allow for an unmeasured confounder as strong as a measured covariate: on
# average; by the plain benchmark; and in the worst case, which may have no bound. The last two take
# whichever covariate gives most. (The paper's figures 10 and 11.)

# %%
confounded = sensitivity.labelled(recorded("sensitivity"))
display(plots.across_years(study, confounded, "series", panels=["estimator", "exposures"]))
tables.estimates(study, confounded, ["exposures", "year", "estimator"], "series")

# %% [markdown]
# Changes within areas are free of confounders that stay the same, and comparisons within a region
# and year are free of those that the region shares. (The paper's figure 5.)

# %%
by_lag = panel.by_lag(both_panels).query("mobility")
display(notices.skipped(study, ["panel_lags", "regions"]))
display(plots.across_years(study, by_lag, "series", panels=["exposures"]))
display(tables.estimates(study, by_lag, ["exposures", "year"], "series"))
findings.panels(study, both_panels)

# %% [markdown]
# ## Who is most affected?
#
# A group that ranks high year after year is the more credible. Below the ranks are the groups at
# the top and bottom of each list, and the difference between them. Only `bart` can find effects
# that differ with the covariates. (The paper's figure 3.)

# %%
groups = recorded("gate")
extremes = gate.extremes(groups)
display(notices.skipped(study, ["subgroups"]), plots.ranks(study, gate.ranks(groups)))
display(plots.across_years(study, extremes, "series", panels=["estimator"]))
tables.estimates(study, extremes, ["estimator", "year"], "series")

# %% [markdown]
# ## Which pollutants?
#
# Each is shifted alone, and then each named group, while the rest stay as they are. (The paper's
# figure 4.)

# %%
parts = recorded("components")
display(notices.skipped(study, ["mixture"]))
display(plots.across_years(study, parts, "estimator", panels=["exposures", "policy"]))
tables.estimates(study, parts, ["exposures", "policy", "year"], "estimator")

# %% [markdown]
# ## What would the policies do?
#
# Each year's policy page says what each one is, and who gains. Beside every answer stand simpler
# models. Where one has the opposite sign, or a policy extrapolates, the number is marked, and
# supports no conclusion.

# %%
answers, scale = policies.totals(study, recorded("policy")), scales.for_policies(study)[1]
display(notices.skipped(study, ["policies"]))
display(
    plots.across_years(study, answers.query("variant == 'main'"), "estimator", ["policy"], scale)
)
tables.estimates(study, answers, ["policy", "year"], "model", scale)

# %% [markdown]
# ## Where people spend their time
#
# Mobility can matter only as far as people leave home (the paper's figure 13), and as far as the
# air that they go to is different (figures 1 and 14, for the last year).

# %%
at_home = travel.time_at_home(study)
display(plots.time_at_home(study, at_home), data.time_at_home(study, travel.by_region(at_home)))

# %%
areas = exposures.by_area(study, study.years[-1])
comparison = exposures.compare(areas)
display(plots.exposure_maps(study, areas), plots.home_against_away(study, areas, comparison))
data.home_against_away(study, comparison)

# %% [markdown]
# Over the years, look for falling levels, and for whether home and away exposure drift apart.

# %%
plots.exposure_trends(study, study.results.table("exposures"))

# %% [markdown]
# Errors in the flows matter little if the estimate stays near the dashed line when noise is added
# to them. (The paper's figure 16.)

# %%
plots.noisy_mobility(study, study.results.table("noisy_mobility", study.years[-1]))

# %% [markdown]
# ## Methods
#
# Written from this run's settings, as a start for your own.

# %%
methods.paragraph(study, effects)
