# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Bias in theory
#
# What is lost by ignoring mobility, or by measuring it badly? The paper answers with formulas. Here
# each is set against a **simulation**; none of the study's data are used. In every figure, a line
# is the formula and the points are Monte Carlo.
#
# Except where noted, one exposure has SD one at home and away, with correlation $\rho$, and:
#
# $$Y = \tau W \beta_w + (1 - \tau) G \beta_g + \epsilon$$

# %% tags=["parameters"]
study = "params/demo.yml"  # the study file
out = None  # where results go; None means outputs/<name>
rows = 200_000  # in each simulated data set

# %%
import mobex
from mobex import plots
from mobex.prose.findings import largest_gap
from mobex.simulate import bias_trials, nonlinear

study = mobex.open_study(study, out)
rho = "Correlation of home with away exposure"

# %% [markdown]
# ## Ignoring mobility
#
# People are at home three quarters of the time, and the air away is twice as harmful. A regression
# on home exposure alone falls short unless $\rho = 1$. One on the time-weighted mean of both is
# closer, but right only if the two slopes are equal. (Section 3.1.)

# %%
linear = bias_trials.ignoring_mobility(rows=rows)
plots.formula_against_simulation(linear, rho, "Estimated effect of one more unit")

# %%
largest_gap(linear)

# %% [markdown]
# The same holds without straight lines. A model of home exposure alone expects exposure away to
# follow it as far as it usually does, whereas a policy moves it all the way. Here two exposures
# interact, as in appendix E.1, and boosted trees fit the outcome. Trees cannot follow a trend past
# the edge of the data, which adds a little bias of its own. (Section 3.2.)

# %%
general = nonlinear.general_bias(rows=rows)
plots.formula_against_simulation(general, rho, "Bias of the effect")

# %%
largest_gap(general)

# %% [markdown]
# ## Time at home on the wrong scale
#
# The true time at home is half the measured one, which follows one of five distributions. The bias
# fades as $\rho$ nears one. The paper's text puts it under 0.05 once $\rho$ passes 0.4; look at
# which distributions bear that out. (Equation 2, figure 6.)

# %%
scaled = bias_trials.scaled_tau(rows=rows)
plots.formula_against_simulation(scaled, rho, "Bias, as a share of the slope away")

# %%
largest_gap(scaled)

# %% [markdown]
# ## Time at home with noise
#
# Noise pulls both slopes towards zero, and the slope for the place where people spend less time
# suffers more. Home and away exposure are independent here, the worst case. (Section 4.2, figure
# 7.)

# %%
noisy = bias_trials.noisy_tau(rows=rows)
plots.formula_against_simulation(noisy, "Variance of the noise")

# %%
largest_gap(noisy)

# %%
study.record(scaled, "bias_theory", rows=rows)
