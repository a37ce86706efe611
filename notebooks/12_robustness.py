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
# model against the data. It uses the Bayesian regression, which is quick to fit again.
# Every exposure set gets the specifications and the placebos, and the headline one the rest. The
# summary has the last word, since it also weighs the other years.

# %% tags=["parameters"]
study = "params/demo.yml"  # the study file
out = None  # where results go; None means outputs/<name>
year = None  # the year of the outcome; None means the last

# %% tags=["declarations"]
question = "Can it be trusted?"
needs = ["outcome"]
reads = ["main_effects", "panel_differencing"]

# %%
from IPython.display import display

import mobex
from mobex import plots
from mobex.analyses import mobility_matters, model_checks, placebos, self_check, specifications
from mobex.analyses.linearised import Linearised
from mobex.analyses.specifications import Specification
from mobex.prose import checks, tables, verdict

study = mobex.open_study(study, out)
mains = {name: Linearised(study.fit(year, "basis", name)) for name in study.exposure_sets}
main, shift = mains[study.exposure_sets[0]], study.shift()

# %%
# To try another, add a line. One that comes to the study's own model is passed over.
choices = {
    "independent": Specification("leaving out spatial effects", spatial=False),
    "spatial": Specification("adding spatial effects", needs=["neighbours"], spatial=True),
    "region_effects": Specification(
        "comparing only within regions", needs=["regions"], region_effects=True
    ),
    "linear": Specification("straight lines for curves", degree=1),
    "unweighted": Specification("counting all areas alike", precision_weights=False),
    "weighted": Specification("weighting by precision", precision_weights=True),
    "without_influential": Specification(
        "leaving out the most influential areas", without_influential=True
    ),
}
for name, columns in study.settings.adjustment_sets.items():
    choices[f"adjusted: {name}"] = Specification(f"the adjustment set {name}", covariates=columns)
for lag in specifications.other_lags(study, year):
    choices[f"lag {lag}"] = Specification(f"an exposure lag of {lag}", lags=[lag])
for value, factor in specifications.other_time_away(study).items():
    choices[f"time_away {value}"] = Specification(f"time away set to {value}", time_away=factor)

# %%
rows = []
for name, model in mains.items():
    own = study.shift(name)
    rows.append(specifications.estimate(study, model, own, choices))
    rows += [placebos.next_year(study, model, own), placebos.adjacent_air(model, own)]
    for column in study.settings.negative_controls:
        rows.append(placebos.negative_control(study, model, own, column))

# %%
fits = [study.fit(year, "basis", mobility=mobility) for mobility in (True, "tau_only", False)]
rows.append(mobility_matters.difference_rows(fits, shift))
rows.append(mobility_matters.excess_spillover(main.fit, shift))

# %%
data = main.fit.data
networks = {"flows": ("the real flows", main.fit)}
if data.graph is not None:
    adjacent = mobility_matters.on_network(data, data.graph.edges)
    fit = study.fit_to(adjacent, "basis", shrinkage=True)
    networks["adjacent_network"] = ("the adjacent areas", fit)
fit = study.fit_to(mobility_matters.on_network(data, None), "basis", shrinkage=True)
networks["no_network"] = ("the air at home (G = W)", fit)

for variant, (choice, fit) in networks.items():
    parts = fit.effects(shift, part=["total", "spillover"])
    rows.append(parts.assign(variant=variant, choice=choice, role="network"))

# %%
study.record(mobex.combine(rows), "robustness")
# Read back, so that each row has the doubts that the others raise.
effects, yearly, panels = (
    study.results.estimates(analysis, data.year, only_shown=True)
    for analysis in ("robustness", "main_effects", "panel_differencing")
)
verdict.conclusion(study, verdict.Evidence(effects, yearly, panels))

# %% [markdown]
# ## Other specifications
#
# Look for a line on the other side of zero, and for one that moves further than the intervals are
# wide. Comparing only within regions takes the place of spatial effects, and is a blunter way to
# the same end.

# %%
varied = effects.query("role == 'specification'")
for _, of_set in varied.groupby("exposures", sort=False):
    display(plots.specifications(study, of_set))

# %%
tables.estimates(study, varied, ["choice", "n"], "exposures")

# %% [markdown]
# ## Placebos
#
# Air cannot act on the past, on people who never breathe it, or on an outcome that it has no way to
# cause. If it seems to, something else goes with both pollution and health. The first two are added
# to the model beside the real exposures. A wide interval around zero is weak comfort.

# %%
display(checks.placebo_table(study, effects.query("role == 'placebo'")))
checks.placebos(study, effects)

# %% [markdown]
# ## Does mobility matter here?
#
# The three models share their data, so the differences between them have intervals of their own.

# %%
tables.estimates(study, effects.query("role == 'difference'"), ["choice"], "exposures")

# %%
checks.mobility(study, effects)

# %% [markdown]
# Next, the flows give way to networks that know nothing of travel. If the air away could as well be
# that of the adjacent areas, or of home itself, then the spillover is no evidence about travel. It
# then only shares out the effect in proportion to time.

# %%
by_network = effects.query("role == 'network'")
display(plots.intervals(study, by_network, by="choice", panels="part"))
tables.estimates(study, by_network, ["choice"], "part")

# %% [markdown]
# ## What can this study detect?
#
# A known effect is planted on the study's own areas, exposures and flows, with the air away twice
# as harmful as at home. The errors are the study's own residuals, with random signs. The model is
# fitted to each simulated outcome, and its interval should hold that effect 95 times in 100. This
# tests the intervals against uneven and heavy-tailed errors. It cannot test for confounding.

# %%
planted = self_check.planted(main, shift)
study.record(planted, "self_check")
checks.self_check(study, planted)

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
# their outcomes; in the notebook, `model_checks.most_influential(main, shift)` lists them.

# %%
checks.influence(study, model_checks.influence(main, shift))

# %% [markdown]
# Data simulated from the fitted model should leave residuals like the real ones. Skew and heavy
# tails are usual for rates in small areas, and harm the intervals little when there are many areas.
# Neighbours that are more alike than simulated do harm them.

# %%
replicates = model_checks.predictive(main)
display(plots.predictive_shape(study, model_checks.predictive_shape(replicates)))
tables.table(study, model_checks.predictive_checks(main, replicates), "Posterior predictive checks")
