# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Mobility
#
# How much of their time do people spend away from home, and where? Let $T_{ij}$ be the time that
# residents of area $i$ spend in area $j$. The method keeps two things from these flows:
#
# $$\tau_i = \frac{T_{ii}}{\sum_k T_{ik}}, \quad \alpha_{ij} = \frac{T_{ij}}{\sum_{k\ne i} T_{ik}}$$
#
# The first is the share of time spent at home. The second divides the rest among the destinations.
#
# Counts of commuters are not time: someone who works in the next county still sleeps at home. For
# such flows, $\tau$ is one minus the share who leave, times the `time_away` that the study states.

# %% tags=["parameters"]
study = "params/demo.yml"  # the study file
out = None  # where results go; None means outputs/<name>

# %% tags=["declarations"]
question = "What was studied?"

# %%
import mobex
from mobex import plots
from mobex.analyses import exposures, travel
from mobex.prose import data, tables

study = mobex.open_study(study, out)
study

# %% [markdown]
# ## Time at home
#
# The further a curve lies to the left, the more of people's exposure their home address misses.
# Differences between regions matter too: $\tau$ often tracks how urban and how wealthy an area is,
# so the models with mobility also adjust for it. (The paper's figure 13.)

# %%
at_home = travel.time_at_home(study)
plots.time_at_home(study, at_home)

# %%
regions = travel.by_region(at_home)
data.time_at_home(study, regions)

# %%
tables.table(study, regions, "Share of time at home")

# %% [markdown]
# ## How local travel is
#
# One area's pollution can reach another's residents only through these flows. A curve that rises
# early means that each area depends on a few others, which keeps that interference limited. The
# dashed line marks 95% of the time away.

# %%
curve = travel.locality(study)
plots.locality(study, curve)

# %%
data.locality(study, curve)

# %%
study.record(regions, "mobility")
# For cohort models of your own. It names every area, so it stays outside the report.
study.results.write_exposures(exposures.of_all_years(study))
