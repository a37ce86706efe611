# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Exposures
#
# Is the air that people travel to different from the air at home? Each area has two exposures to
# every pollutant: $W_i$ at home, and $G_i$ away, which averages over its residents' destinations
# by the time spent in each:
#
# $$G_i = \sum_j \alpha_{ij} W_j$$

# %% tags=["parameters"]
study = "params/demo.yml"  # the study file
out = None  # where results go; None means outputs/<name>
year = None  # the year of the outcome; None means the last

# %% tags=["declarations"]
question = "What was studied?"

# %%
from IPython.display import display

import mobex
from mobex import plots
from mobex.analyses import disparities, exposures
from mobex.plots.explorers import MapExplorer
from mobex.prose import data, tables
from mobex.prose.disparities import describe, gap_table, group_table, without_people

study = mobex.open_study(study, out)
study.cross_section(year)

# %% [markdown]
# ## Home and away, on the map
#
# Both maps share one colour scale. The right one is smoother, because it is an average. Look for
# clean areas beside polluted ones: their residents meet more pollution than their address suggests.
# Every area that has an exposure is drawn, whether or not it is analysed. (The paper's figure 1.)

# %%
MapExplorer(study, year)

# %% [markdown]
# ## How much they differ
#
# The nearer the correlations in panel A are to one, the less is lost by ignoring mobility, and the
# harder it is to tell the effect of home exposure from that of exposure away. In panel B, areas
# above the diagonal travel to dirtier air. Panel C shows whether that is so on average. (The
# paper's figure 14.)

# %%
areas = exposures.by_area(study, year)
comparison = exposures.compare(areas)
plots.home_against_away(study, areas, comparison)

# %%
labelled = comparison.assign(exposure=comparison["exposure"].map(study.label))
tables.table(study, labelled.drop(columns="year"), "Exposure at home and away")

# %%
data.home_against_away(study, comparison)

# %%
study.record(comparison, "exposures")

# %% [markdown] tags=["needs-population_groups"]
# ## Who is exposed
#
# Each group's exposure is averaged over its people. What they *experience* is that at home and that
# away, weighted by the time spent in each: $\tau_i W_i + (1 - \tau_i) G_i$. Travel usually narrows
# the gaps between groups, since it mixes clean and polluted places. The flows do not tell groups
# apart, so everyone in an area is taken to travel alike.

# %%
groups = disparities.by_group(study, areas)
study.record(groups, "disparities")
display(without_people(study, groups), plots.exposure_by_group(study, groups))
group_table(study, groups)

# %%
gaps = disparities.gaps(groups)
display(describe(study, gaps))
gap_table(study, gaps)
