# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Data
#
# Which areas does the study rest on? An area enters a year's analysis only if it has an outcome,
# every exposure, every covariate, and flows that say where its residents spend their time. This
# page counts each area that falls out, because losses are rarely random. Where small counts are
# suppressed, only areas large enough to escape that are analysed, since keeping every area that has
# a count would select on the outcome.

# %% tags=["parameters"]
study = "params/demo.yml"  # the study file
out = None  # where results go; None means outputs/<name>

# %% tags=["declarations"]
question = "What was studied?"

# %%
import mobex
from mobex.analyses import data_prep
from mobex.prose import descriptions
from mobex.prose.data import areas_used, kept_by_year

study = mobex.open_study(study, out)
study

# %% [markdown]
# ## One year, step by step
#
# A *cross-section* is one year of outcomes with one set of exposures. The year is always the
# outcome's; exposures are taken from as many years earlier as the lag says, so that the cause comes
# before the effect. Here is the last year, with the headline exposures.

# %%
data = study.cross_section()
data

# %% [markdown]
# Each step below keeps the areas that meet one more requirement. Look for a step that loses many:
# a covariate that costs a fifth of the areas may do more harm than good. No area is named
# here; `mobex check` gives examples, and `data.join.steps` has them all.

# %%
data.join

# %%
areas_used(study, data)

# %% [markdown]
# ## Every year
#
# If the areas change much between years, so does the population that the effects describe.
#
# An area that drops out still counts as a *destination* as long as its exposure is known. The last
# column is the share of travel that goes where exposure is not known. That time is given the mean
# exposure of the area's other destinations, which is harmless only while the share is small.

# %%
joins = data_prep.joins(study)
kept_by_year(study, joins)

# %% [markdown]
# ## Table 1
#
# Check that each variable is in the units that you expect. One that differs between clean and
# polluted areas is a possible confounder, and a hint that unmeasured ones differ too.

# %%
descriptions.table_one(study, data_prep.by_exposure(study, data), data.year)

# %% [markdown]
# The results describe only the included areas. A difference above about 0.25 SD means that the
# excluded ones are another kind of place.

# %%
descriptions.means(study, data_prep.excluded(study, data), "Included against excluded areas")

# %%
study.record(joins, "data_prep")
