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
estimator = "all"  # one name; "all" means the study's list

# %%
from IPython.display import display

import mobex
from mobex import plots
from mobex.analyses import availability, policy, policy_findings, targeting
from mobex.display import heading, say
from mobex.plots.explorers import build_policy

study = mobex.load_study(study, out)
year = study.resolve_year(year)
availability.notice(study, "policy", estimator)

# %% [markdown]
# ## What each policy would do
#
# The whole effect is split in two ways: by where the air is breathed, at home or away; and by where
# people live, inside the targeted area or outside it. The last lines are the answers of simpler
# models. If one of them points the other way, the result hangs on the choice of model.

# %%
cases, idle = policy.assess(study, year, estimator)
display(say(*idle, kind="caution"))
for case in cases:
    display(heading(case.policy.name), policy_findings.describe(study, case))
    display(plots.policy_effects(study, case), policy_findings.table(study, case))

# %% [markdown]
# ## Who gains
#
# The maps show the change in each area's own rate. Pale blue around a cleaned area is the gain of
# people who travel into it. An area is hatched where the model cannot tell its gain from a loss;
# trees seldom can, even when the total is clear. The tables split the effect among the study's
# groups of areas, and a group gains more if it is larger or has dirtier air to begin with.

# %%
for case in cases:
    display(plots.policy_gains(study, case), policy_findings.table(study, case, subgroups=True))

# %% [markdown]
# ## Where to act
#
# Suppose that the same small cut in pollution could be made in any one place. Where would it do
# most good? Populous places come first, but a place that many people travel to ranks higher than
# its residents alone would suggest. Those are the dots above the diagonal. Costs are not
# considered.

# %%
ranked = targeting.ranking(study, year, estimator)
display(targeting.describe(study, ranked), targeting.top_table(study, ranked))
plots.where_to_act(study, ranked)

# %% [markdown]
# ## Try your own
#
# In JupyterLab, controls choose a pollutant, a cut or a cap, and a region. This is one example.

# %%
build_policy(study, year, estimator)

# %%
study.record(policy.estimate(cases))
