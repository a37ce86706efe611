# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Across the years
#
# Can the years themselves remove confounding? Exposure varies in three ways: between areas, over
# the long run within an area, and from one year to the next. Confounders reach each differently, so
# each gets an estimate of its own, and they are never pooled.

# %% tags=["parameters"]
study = "params/demo.yml"  # the study file
out = None  # where results go; None means outputs/<name>

# %% tags=["declarations"]
question = "What is the effect?"
needs = ["outcome", ["panel_lags", "regions", "years"]]
slow = True

# %%
from IPython.display import display

import mobex
from mobex import plots
from mobex.analyses import panel, quoting, usual_model
from mobex.prose import findings, notices, tables

study = mobex.open_study(study, out)
shifts = {name: study.shift(name) for name in study.exposure_sets}
notices.skipped(study, ["years"])

# %%
rows, usual, unsupported = [], [], {}
for name in study.exposure_sets if study.has("years") else []:
    data, slope = study.panel(name), study.slope(name)
    unsupported[name] = panel.why_unsupported(study, data)
    for comparison in ("between", "long_run", "year_to_year"):
        if comparison not in unsupported[name]:
            fit = study.fit_to(data, "basis", comparison=comparison)
            rows += [fit.effects(shifts[name]), quoting.quoted(fit, slope)]
    if "long_run" not in unsupported[name]:
        usual.append(usual_model.fit(data))
        rows.append(usual_model.rows(usual[-1], shifts[name], slope))
together = mobex.combine(rows)

# %% [markdown]
# ## Three comparisons
#
# Every year has a level of its own, so a decline that all areas share counts for nothing. Rates are
# compared on the log scale. The first three lines allow for exposure at home and away, for the
# covariates, for unequal populations and, given a map, for neighbours being alike.

# %%
quoted = panel.of_all_years(together)
plots.comparisons(study, quoted)

# %%
display(findings.comparisons(study, quoted), notices.unsupported_comparisons(study, unsupported))
tables.comparisons(study, quoted)

# %% [markdown]
# - **Between areas** compares their means over the years. Any lasting difference between clean and
#   polluted places that no covariate records can confound it, such as smoking or diet.
# - **Long-run change** compares their trends. Whatever stays the same in an area cancels. Slow
#   changes that go with cleaner air remain, such as factories closing or richer people moving in.
# - **Year to year** uses what is left around those trends. Slow changes cancel too, but the weather
#   and the economy move both pollution and health, and an effect that takes years is missed.
#
# Where they agree, one confounder would have to act alike on all three scales. Where they do not,
# at least one is confounded or the effect builds up over time, and their mean would mean nothing.
#
# ## The usual model
#
# Most studies regress the outcome on exposure at home, with a level for each area and each year.
# That blends the last two comparisons. Its intervals are too narrow where neighbours share trends,
# above all when they are clustered by area. Here it has no covariates.

# %%
for model in usual:
    display(tables.table(study, model.coefficients(), "For one unit of exposure", digits=5))

# %% [markdown]
# ## Pairs of years
#
# The change in the outcome, $Y_{t} - Y_{t-l}$, is regressed on the changes in exposures and
# covariates over the same $l$ years. Whatever stays the same in an area cancels, measured or not.
# Each pair of years has its own intercept: mortality and pollution have both fallen nearly
# everywhere, and without one that shared trend would pass for an effect.
#
# Pollution acts slowly, so short gaps may miss part of its effect. Confounders that change over
# time remain. The effect is that of the usual shift, at the later year's exposures. (The paper's
# figure 5.)

# %%
notices.skipped(study, ["panel_lags", "yearly_exposures"])

# %%
differenced = mobex.combine(
    study.fit(year, "basis", name, mobility=mobility, since=year - lag).effects(shift)
    for year, lag in panel.year_pairs(study)
    for name, shift in shifts.items()
    for mobility in (True, False)
)
by_lag = panel.by_lag(differenced)
plots.across_years(study, by_lag, "series", panels=["exposures", "model"])

# %%
tables.estimates(study, by_lag, ["exposures", "lag", "year"], "model")

# %%
findings.panels(study, differenced)

# %% [markdown]
# ## Areas within a region and year
#
# All analysed years go into one model, with a level for each region in each year. That absorbs
# whatever a region shares at a time, such as its health policy or a bad flu season. The same areas
# recur, so the interval is clustered: by region where there are at least 20, and otherwise by area.
# Clusters of single areas do not allow for neighbours being alike.

# %%
notices.skipped(study, ["regions"])

# %%
stacked = mobex.combine(
    panel.stacked(study, name, shift, mobility)
    for name, shift in shifts.items()
    for mobility in (True, False)
    if study.has("regions")
)
plots.intervals(study, stacked, by="model")

# %%
tables.estimates(study, stacked, ["exposures"], "model")

# %%
findings.panels(study, stacked)

# %%
study.record(mobex.combine([together, differenced, stacked]), "panel_differencing")
