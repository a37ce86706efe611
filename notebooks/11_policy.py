# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Policies
#
# What would cleaner air do, and for whom? This page tries each policy that the study names. It asks
# how this year would have gone had the air been as the policy demands, and all else the same.
#
# Cleaning one place helps the people who live there, and also those who come to work or to visit.
# Both are counted.
#
# **How to read the numbers.** Each has a range in brackets, which holds the true value with 95%
# confidence if the model is right. A range that includes zero means that the data cannot tell. The
# estimates come from comparing areas, not from an experiment, so the summary's checks on the main
# result bear on these numbers too. A note in square brackets belongs to its number: quote both.

# %% tags=["parameters"]
study = "params/demo.yml"  # the study file
out = None  # where results go; None means outputs/<name>
year = None  # the year of the outcome; None means the last
estimator = "all"  # a name, or a list of names; "all" means the study's own

# %% tags=["declarations"]
question = "What would a policy do?"
needs = ["outcome", "policies", "unit_effects", "reuse"]
reads = ["main_effects", "robustness"]

# %%
from IPython.display import display

import mobex
from mobex import plots
from mobex.analyses import gate, policy, targeting
from mobex.plots.explorers import PolicyBuilder
from mobex.prose import disclosure, notices, policies, scales
from mobex.prose.text import own_page, say

study = mobex.open_study(study, out)
estimators = study.resolve_estimators(estimator, needs)
notices.skipped(study, needs, estimator)

# %% [markdown]
# ## What each policy would do
#
# The whole effect is split by where the air is breathed, at home or away. It is also given for
# those who live inside the targeted area, and outside it. The last lines are the answers of
# simpler models. If one of them points the other way, the result hangs on the choice of model.
#
# The maps show the change in each area's own rate. Pale blue around a cleaned area is the gain of
# people who travel into it. An area is hatched where the model cannot tell its gain from a loss;
# trees seldom can, even when the total is clear. A region or a group gains more if it is larger, or
# has dirtier air to begin with.

# %%
# Pairs of a policy and its exposure set. One of your own is one more line, such as:
# chosen.append((mobex.Scale(by={"so4": 0.9}, name="sulphate cut"), "mixture"))
chosen, unchanged = policy.of_year(study, year)

simpler = {"linear": {"degree": 1}}
if study.is_spatial:
    simpler["independent"] = {"spatial": False}
groups = disclosure.large_groups(study, gate.groups(study, year))
say(*map(str, unchanged.values()), kind="caution")

# %%
cases = []
for one, exposures in chosen if estimators else []:
    others = [
        study.fit(year, "basis", exposures, variant=name, **simpler[name]) for name in simpler
    ]
    for name in estimators:
        fit, by_region = study.fit(year, name, exposures), study.is_last_year(year)
        cases.append(policy.assess(study, fit, one, others, groups, by_region))
effects = [scales.with_gains(study, case) for case in cases]
study.record(mobex.combine(effects), "policy")

# %%
for case, rows in zip(cases, effects, strict=True):
    display(own_page(case.policy.name), policies.describe(study, rows))
    display(plots.policy_effects(study, rows), policies.table(study, rows))
    display(plots.policy_gains(study, policy.by_area(study, case)))
    display(policies.table(study, rows, "regions"))
    display(policies.table(study, gate.with_cut_points(rows, groups), "subgroups"))

# %% [markdown]
# ## Where to act
#
# Suppose that the same small cut in pollution could be made in any one place. Where would it do
# most good? Populous places come first, but a place that many people travel to ranks higher than
# its residents alone would suggest. Those are the dots above the diagonal. Costs are not
# considered, and visitors count only if the data can settle what the air away from home does.
# Places are ranked on the page for Bayesian regression.

# %%
if "basis" in estimators:
    size = -abs(study.settings.shift_sd)
    ranked = targeting.ranking(study, study.fit(year, "basis"), study.shift(size=size))
    display(policies.where_to_act(study, ranked, size), policies.best_places(study, ranked))
    display(plots.where_to_act(study, ranked))

# %% [markdown] tags=["interactive"]
# ## Try your own
#
# Choose a pollutant, a cut or a cap, and a region.

# %% tags=["interactive"]
PolicyBuilder(study, year, study.resolve_estimators(estimator, ["draws", "reuse"]), simpler)
