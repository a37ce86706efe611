# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Spatial effects
#
# Neighbouring areas share much that no covariate measures. If a model takes them as independent,
# its intervals are too narrow, and a regional pattern in health can be credited to a regional
# pattern in pollution. How much does that matter here?
#
# The models give each area a spatial effect $u_i$, which is expected to be like those around it.
# In Bayesian regression, that likeness fades with distance on the map, and each region may have a
# level of its own. In the trees, or without a map, it goes by shared borders (an ICAR prior). The
# exposures' effect then rests more on local contrasts. Weighting and the doubly robust estimator
# are applied to the outcome less the regression's spatial effects.

# %% tags=["parameters"]
study = "params/demo.yml"  # the study file
out = None  # where results go; None means outputs/<name>
year = None  # the year of the outcome; None means the last
estimator = "all"  # a name, or a list of names; "all" means the study's own

# %% tags=["declarations"]
question = "Can it be trusted?"
needs = ["outcome", "neighbours", "spatial"]
reads = ["main_effects", "robustness"]

# %%
from IPython.display import display

import mobex
from mobex import plots
from mobex.analyses import spatial
from mobex.prose import findings, notices, tables

study = mobex.open_study(study, out)
estimators = study.resolve_estimators(estimator, needs)
notices.skipped(study, needs, estimator)

# %% [markdown]
# Unless the study lists its own neighbours, they are the areas that touch. An area or a cluster
# that touches no other is linked to the nearest one.

# %%
tables.table(study, spatial.graph_summary(study.cross_section(year)), "Neighbours")

# %% [markdown]
# ## With and without
#
# A wider interval is the usual price. An estimate that moves far is a sign of confounding, which
# spatial effects reduce but do not remove. (The paper's figure 12.)

# %%
models = [
    {"spatial": True},
    {"spatial": False},
    {"spatial": True, "mobility": False},
]
fits = [study.fit(year, name, **model) for name in estimators for model in models]
effects = mobex.combine(fit.effects(study.shift()) for fit in fits)
study.record(effects, "spatial")

# %%
plots.intervals(study, spatial.labelled(effects), by="series")

# %%
tables.estimates(study, spatial.labelled(effects), ["estimator"], "series")

# %%
findings.neighbours(study, effects)

# %% [markdown]
# ## What the neighbours share
#
# For the models of the outcome, Moran's I is the correlation of neighbours' residuals. Clearly
# above zero (z over 2) without spatial effects, it shows that they are needed. With them it should
# be near zero or a little below, since smoothing overshoots.

# %%
tables.table(study, spatial.residual_correlation(study, fits), "How alike neighbours remain")

# %% [markdown]
# Their map shows where the outcome is higher or lower than the exposures and covariates predict.
# Ask what varies like that: it may be a missing covariate. Areas are shown in pools of about 30, so
# that the map tells nothing of one area's outcome, nor of whether it was analysed.

# %%
for fit in fits:
    if fit.is_sampled and fit.spatial and fit.mobility:
        display(plots.spatial_effects(study, spatial.effects_by_area(study, fit)))
