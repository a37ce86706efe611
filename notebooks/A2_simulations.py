# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Simulations
#
# Do the estimators find a known effect, and do their intervals hold it as often as they claim? This
# page repeats the paper's two **simulation** studies; none of the study's data are used.

# %% tags=["parameters"]
study = "params/demo.yml"  # the study file
out = None  # where results go; None means outputs/<name>
data_sets = 500  # for each scenario of appendix E
rows = 50_000  # for table 1

# %%
import mobex
from mobex import plots
from mobex.base.words import number
from mobex.prose.tables import table
from mobex.prose.text import say
from mobex.simulate import appendix_e, nonlinear

study = mobex.open_study(study, out)

# %% [markdown]
# ## Four ways to fit the basis model
#
# Each data set has 1,000 areas and five correlated exposures with cubic effects. The scenarios vary
# how far the effect away departs from that at home. The methods are the model as it stands
# (**shrinkage**); the same with a flat prior on that departure (**no shrinkage**); the same with
# time at home understated by a quarter (**misspecified**); and home exposure alone (**no
# mobility**), which cannot split the effect into parts.
#
# In the top row lower is better. In the bottom row, bars should reach the dashed line. (Appendix E,
# figure 8.)

# %%
results = appendix_e.summarise(appendix_e.run(data_sets))
plots.simulation_study(results)

# %%
table(study, results, f"Over {data_sets} simulated data sets for each scenario")

# %% [markdown]
# ## Noisy mobility in a nonlinear world
#
# Two exposures interact at home, away and across the two, and each rises by one. Boosted trees
# fit the outcome, given exact or noisy mobility, or none. (Appendix E.1, table 1.)

# %%
table_1 = nonlinear.table_1(rows)
table(study, table_1, digits=4)

# %%
limit = nonlinear.expected_change(home=1, away=nonlinear.HOME_WITH_AWAY)
say(
    f"Under the design that the paper states, a model of W only tends to {number(limit, 4)} in "
    "large samples. The printed value for that row does not follow from it."
)

# %%
study.record(results, "simulations", data_sets=data_sets)
study.record(table_1, "table_1", rows=rows)
