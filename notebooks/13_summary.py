# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown] tags=["interactive"]
# # Summary
#
# The report's front page. It reads what the other notebooks have recorded, and fits the models of
# the main table. The study file fixes the primary estimate: its `primary` comparison, its first
# estimator and its first exposure set.

# %% tags=["parameters"]
study = "params/demo.yml"  # the study file
out = None  # where results go; None means outputs/<name>
early = False  # whether to fit the primary estimate before any main effects have run

# %%
from IPython.display import display

import mobex
from mobex import plots
from mobex.analyses import (
    data_prep,
    disparities,
    exposures,
    gate,
    panel,
    pooling,
    primary,
    sensitivity,
    spatial,
    travel,
)
from mobex.prose import (
    abstract,
    checks,
    data,
    descriptions,
    findings,
    methods,
    notices,
    policies,
    scales,
    tables,
    verdict,
)
from mobex.prose.disparities import describe
from mobex.prose.text import heading
from mobex.workbook.runs import not_run

study = mobex.open_study(study, out)
recorded = study.results.estimates
effects, robustness = recorded("main_effects"), recorded("robustness")
totals = effects.query("part == 'total' and average == 'units' and scale == 'outcome'")
headline, *other_sets = study.exposure_sets

# %%
# The columns of the main table. Each adds to the one before.
models = {
    "crude": {"column": "crude", "adjusted": False, "mobility": False, "spatial": False},
    "adjusted": {"column": "with covariates", "mobility": False, "spatial": False},
    "without_mobility": {"column": "with neighbours", "mobility": False},
    "full": {"column": "with mobility (full)"},
}
if not (study.is_spatial and study.resolve_estimators(primary.estimator(study), ["spatial"])):
    models["without_mobility"]["column"] = models.pop("adjusted")["column"]
has_run = study.estimators[0] in set(effects["estimator"])
sections = primary.data(study) if study.has("outcome") and (early or has_run) else []
pooled = scales.with_percent(study, pooling.estimate(study, effects, robustness), effects)
rows = [primary.estimate(study, one, models) for one in sections]
study.record(mobex.combine([*rows, pooled]), "summary")

# %%
summary, panels = recorded("summary"), recorded("panel_differencing")
others = [recorded("sensitivity"), *map(study.results.table, ("positivity", "self_check"))]
evidence = verdict.Evidence(robustness, effects, panels, *others)
areas = exposures.by_area(study, None)
comparison, gaps = exposures.compare(areas), disparities.gaps(study.results.table("disparities"))
if study.has("outcome"):
    display(abstract.of_effect(study, summary, sections, evidence))
else:
    display(abstract.of_exposure(study, comparison, gaps))

# %% [markdown] tags=["needs-outcome"]
# ## Main result
#
# Each model adds to the one before it. In a mixture, a pollutant's estimate holds the others fixed.
# Every number extends the slope at the observed exposures to the amount that is quoted, as is the
# convention; it does not describe so large a change. These are effects on areas, not on
# individuals, and are causal only if no common cause of pollution and the outcome has been missed.

# %%
main = summary[summary["variant"].isin(models)]
display(plots.main_estimates(study, main))
abstract.main_table(study, main)

# %% [markdown]
# ## Who was studied

# %%
last = study.cross_section()
descriptions.table_one(study, data_prep.by_exposure(study, last), last.year)

# %% [markdown] tags=["needs-outcome"]
# ## Methods

# %%
methods.paragraph(study, effects)

# %% [markdown] tags=["needs-outcome"]
# ## How far to trust this

# %%
verdict.conclusion(study, evidence, headline, primary.of_set(summary, headline))

# %% [markdown] tags=["needs-years"]
# Areas can be compared with each other, or with themselves over time. Confounders reach each
# comparison differently.

# %% tags=["needs-years"]
quoted = panel.of_all_years(panels)
display(plots.comparisons(study, quoted))
findings.comparisons(study, quoted)

# %% [markdown]
# The rest of this page is for a small shift in pollution, which stays within the data, and fits
# each year apart. Several methods are used. A result on which they agree does not hinge on the form
# of one model, but they share their covariates, so their agreement is no test for confounding. Nor
# are the years independent confirmations, since the same areas recur.

# %%
display(notices.estimators(effects["estimator"].unique()))
findings.all_years(study, effects, headline)

# %%
headline_totals = totals[totals["exposures"] == headline]
with_mobility = headline_totals.query("mobility and variant == 'main'")
display(plots.across_years(study, with_mobility, "estimator", panels=["exposures", "model"]))
tables.estimates(study, with_mobility, ["year"], "estimator")

# %% tags=["needs-years"]
findings.pooled(study, summary)

# %% [markdown]
# Here is each estimate under every specification. The robustness page has the numbers, the placebos
# and the checks of the model.

# %%
plots.specifications(study, robustness[robustness["exposures"] == headline])

# %%
display(notices.spatial_errors(study, study.estimators))
display(checks.positivity(study, study.results.table("positivity")))
checks.self_check(study, study.results.table("self_check", study.years[-1]))

# %% [markdown] tags=["needs-outcome"]
# ## Does mobility change the answer?
#
# There are three estimates side by side. Where the middle one, which adjusts for time at home but
# ignores the air away, is close to the left one, exposure away adds little.

# %%
about = {"subject": "With and without mobility"}
display(checks.mobility_over_years(study, robustness))
display(plots.across_years(study, headline_totals, "model", ["exposures", "estimator"], **about))
tables.estimates(study, headline_totals, ["year", "estimator"], "model", **about)

# %% [markdown]
# Any other exposure sets follow, each fitted without the others.

# %%
for name in other_sets:
    rows, about = totals[totals["exposures"] == name], {"subject": study.called(name)}
    display(heading(study.called(name)), findings.all_years(study, effects, name))
    display(verdict.conclusion(study, evidence, name, primary.of_set(summary, name)))
    display(plots.across_years(study, rows, "model", ["exposures", "estimator"], **about))
    display(tables.estimates(study, rows, ["year", "estimator"], "model", **about))

# %% [markdown] tags=["needs-outcome", "needs-neighbours"]
# ## Do neighbours change the answer?
#
# An estimate that moves far once neighbours are allowed for was resting on broad regional patterns,
# which many things besides pollution share.

# %%
neighbours, about = spatial.labelled(recorded("spatial")), {"subject": "Neighbours"}
display(plots.across_years(study, neighbours, "series", ["estimator"], **about))
tables.estimates(study, neighbours, ["year", "estimator"], "series", **about)

# %% [markdown] tags=["needs-outcome"]
# ## Could confounding explain it?
#
# The intervals below allow for an unmeasured confounder like a measured covariate, at the strength
# that the page on sensitivity states: on average; by the plain benchmark, which takes it to act
# just as that covariate does; and in the worst case, which may have no bound. The last two take
# whichever covariate gives most.

# %%
confounded, about = sensitivity.labelled(evidence.sensitivity), {"subject": "Confounding"}
display(plots.across_years(study, confounded, "series", ["estimator", "exposures"], **about))
tables.estimates(study, confounded, ["exposures", "year", "estimator"], "series", **about)

# %% [markdown] tags=["needs-panel_lags"]
# Changes between two years are free of confounders that stay the same.

# %%
by_lag, about = panel.by_lag(panels).query("mobility"), {"subject": "Pairs of years"}
display(plots.across_years(study, by_lag, "series", ["exposures"], **about))
display(tables.estimates(study, by_lag, ["exposures", "year"], "series", **about))
findings.panels(study, panels)

# %% [markdown] tags=["needs-outcome"]
# ## Who is most affected?
#
# A group that ranks high year after year is the more credible. High and low are either side of that
# year's median, which the page on subgroups gives. The table has each year's own first and last
# group, and the difference between them.

# %%
groups, about = recorded("gate"), {"subject": "Subgroups"}
display(notices.skipped(study, ["subgroups"]), plots.ranks(study, gate.ranks(groups)))
display(plots.across_years(study, gate.extremes(groups), "series", ["estimator"], **about))
differences = groups.query("variant == 'difference'").assign(series="difference")
tables.estimates(study, differences, ["estimator", "year", "group"], "series", **about)

# %% [markdown] tags=["needs-outcome", "needs-mixture"]
# ## Which pollutants?
#
# Each is shifted alone, and then each named group, while the rest stay as they are.

# %%
parts, about = recorded("components"), {"subject": "Each pollutant"}
parts = parts.assign(pollutant=parts["policy"])
display(plots.across_years(study, parts, "estimator", ["exposures", "pollutant"], **about))
tables.estimates(study, parts, ["exposures", "pollutant", "year"], "estimator", **about)

# %% [markdown] tags=["needs-outcome"]
# ## What would the policies do?
#
# Each policy has a page of its own in the menu, which says what it is and who gains. Beside every
# answer stand simpler models. Where one has the opposite sign, or a policy extrapolates, the number
# is marked, and supports no conclusion.

# %%
answers, scale = policies.totals(study, recorded("policy")), scales.for_policies(study)[1]
own = answers.query("variant == 'main'")
display(notices.skipped(study, ["policies"]))
display(plots.across_years(study, own, "estimator", ["policy"], scale))
tables.estimates(study, answers, ["policy", "year"], "model", scale)

# %% [markdown] tags=["needs-population_groups"]
# ## Who is exposed?
#
# Each group's exposure is averaged over its people. The page on exposures has every gap.

# %%
display(plots.exposure_by_group(study, study.results.table("disparities", study.years[-1])))
display(describe(study, gaps))
plots.gap_trends(study, gaps)

# %% [markdown]
# ## Where people spend their time
#
# Mobility can matter only as far as people leave home, and as far as the air that they go to is
# different.

# %%
at_home = travel.time_at_home(study)
display(plots.time_at_home(study, at_home), data.time_at_home(study, travel.by_region(at_home)))

# %%
display(plots.exposure_maps(study, areas), plots.home_against_away(study, areas, comparison))
data.home_against_away(study, comparison)

# %% [markdown] tags=["needs-years"]
# Over the years, look for falling levels, and for whether home and away exposure drift apart.

# %% tags=["needs-years"]
plots.exposure_trends(study, study.results.table("exposures"))

# %% [markdown] tags=["needs-outcome"]
# Errors in the flows matter little if the estimate stays near the dashed line when noise is added
# to them.

# %% tags=["needs-outcome"]
plots.noisy_mobility(study, study.results.table("noisy_mobility", study.years[-1]))

# %% [markdown]
# ## About this run

# %%
display(study)
notices.gaps(study, not_run(study))
