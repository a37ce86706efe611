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
estimator = "all"  # one name; "all" means the study's list
by = None  # columns to group by, such as ["state"]; None means the study's `subgroups`

# %%
import mobex
from mobex import plots
from mobex.analyses import availability, findings, gate

study = mobex.load_study(study, out)
year = study.resolve_year(year)
None if by else availability.notice(study, "gate", estimator)

# %%
groups = gate.groups(study, year, by)
gate.describe_groups(groups)

# %% [markdown]
# ## The effect in each group
#
# These come from the main fit, with mobility; nothing is fitted again. `bart` can find effects that
# differ with the covariates. `basis` cannot: its groups differ only because they sit at different
# places on its curves, so look to `bart` for the answer. Its prior pulls the groups together, so
# real differences tend to be understated.

# %%
effects = gate.estimate(study, year, groups, estimator)
by_group = effects[effects["variant"] == "main"]
plots.intervals(study, by_group, by="group", panels="estimator")

# %%
findings.table(study, by_group, ["group"], "estimator")

# %% [markdown]
# ## Highest against lowest
#
# The groups share one fit, so overlapping intervals do not rule out a difference: it has an
# interval of its own. The pair is picked after seeing the estimates, so trust a ranking only if it
# holds over the years, which the summary shows.

# %%
gate.describe(study, effects)

# %%
study.record(effects)
