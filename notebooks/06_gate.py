# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Subgroups
#
# Is the same shift worse for some areas than for others? The shift still happens everywhere, but
# its effect is averaged over one group at a time. A numeric column splits the areas at this year's
# median, a text column by its categories, and several columns by every combination.

# %% tags=["parameters"]
study = "params/demo.yml"  # the study file
out = None  # where results go; None means outputs/<name>
year = None  # the year of the outcome; None means the last
estimator = "all"  # a name, or a list of names; "all" means the study's own
by = None  # columns to group by, such as ["state"]; None means the study's `subgroups`

# %% tags=["declarations"]
question = "What is the effect?"
needs = ["outcome", "subgroups", "draws", "reuse"]
reads = ["main_effects", "robustness"]

# %%
import mobex
from mobex import plots
from mobex.analyses import gate
from mobex.prose import disclosure, findings, notices, tables

study = mobex.open_study(study, out)
wanted = ["draws", "reuse"] if by else needs
estimators = study.resolve_estimators(estimator, wanted)
notices.skipped(study, wanted, estimator)

# %%
# Any labels will do, indexed by area. For other columns, try gate.groups(study, year, ["state"]).
groups = disclosure.large_groups(study, gate.groups(study, year, by))
findings.groups(study, groups)

# %% [markdown]
# ## The effect in each group
#
# These come from the main fit, with mobility, and average to its effect on everyone. Regression
# trees (`bart`) find effects that differ with the covariates by themselves. Bayesian regression
# (`basis`) gives each group slopes of its own. Both pull the groups together where the data say
# little, so real differences tend to be understated.

# %%
shift = study.shift()
fits = [study.fit(year, name) for name in estimators]
effects = mobex.combine(gate.estimate(study, fit, shift, groups) for fit in fits)
study.record(effects, "gate", by=by)

# %%
named = gate.with_cut_points(effects, groups)
by_group = named[named["variant"] == "main"]
plots.intervals(study, by_group, by="group", panels="estimator")

# %%
tables.estimates(study, by_group, ["group"], "estimator")

# %% [markdown]
# ## Most harmed against least
#
# The groups share one fit, so overlapping intervals do not rule out a difference: it has an
# interval of its own. The pair is picked after seeing the estimates, so trust a ranking only if it
# holds over the years, which the summary shows.

# %%
findings.most_affected(study, named)
