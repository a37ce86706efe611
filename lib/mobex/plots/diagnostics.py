"""Figures that check an analysis: overlap, chains and balance."""

import numpy as np
import pandas as pd
import seaborn as sns

from mobex import display
from mobex.analyses import diagnostics
from mobex.errors import UnsupportedShiftError
from mobex.fitting import MODELS, Fit
from mobex.plots.theme import ESTIMATOR_COLOURS, INK, Chart, figure
from mobex.study.study import Study


@figure
def density_ratios(study: Study, ratios: pd.DataFrame) -> Chart:
    """From `positivity.density_ratios`: a histogram for each exposure set."""
    sets = ratios.groupby("exposures", sort=False)["ratio"]
    chart = Chart(study, "Histograms of the ratio of shifted to observed density", 2.9)
    top = max(2.0, ratios["ratio"].quantile(0.995))
    for axes, (name, values) in zip(chart.panels(len(sets)), sets, strict=True):
        sns.histplot(
            x=values.clip(upper=top), bins=60, binrange=(0, top), color=INK, linewidth=0, ax=axes
        )
        axes.set(
            title=name, xlabel="Density when shifted, over density as observed", ylabel="Areas"
        )
    return chart


def _title(fit: Fit) -> str:
    return f"{fit.estimator}: {fit.data.name}, {MODELS[fit.mobility]}"


@figure
def trace(study: Study, fit: Fit) -> Chart:
    """Each chain's path and distribution, for the total effect and the residual SD."""
    effect = fit.effect(study.shift(fit.data.name))
    name = "Total effect" if effect.ess is not None else "Effect, in no order"
    quantities = {name: effect.by_chain, "Residual SD (σ)": fit.posterior["sigma"].to_numpy()}
    chart = Chart(study, f"Trace plots of {_title(fit)}", 4.0)
    panels = chart.subplots(2, 2, sharex="col", sharey="row", width_ratios=[5, 1])
    for (path, density), (name, chains) in zip(panels, quantities.items(), strict=True):
        assert chains is not None
        colours = sns.blend_palette([ESTIMATOR_COLOURS[fit.estimator], INK], max(len(chains), 2))
        for number, draws in enumerate(study.scale.factor * chains):
            colour = colours[number]
            path.plot(draws, color=colour, linewidth=0.5, alpha=0.7, label=f"chain {number + 1}")
            sns.kdeplot(y=draws, color=colour, warn_singular=False, ax=density)
        path.set(ylabel=name)
        density.set(xticks=[], xlabel="")
    panels[0, 0].set_title(f"{_title(fit)} ({study.scale.label})")
    panels[1, 0].set_xlabel("Draw, after burn-in and thinning")
    panels[1, 1].set_xlabel("Density")
    chart.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper left", ncols=8)
    return chart


@figure
def balance(study: Study, fit: Fit) -> Chart | display.Shown:
    """How well the weights make the observed areas resemble the shifted ones."""
    shift, colour = study.shift(fit.data.name), ESTIMATOR_COLOURS[fit.estimator]
    try:
        gaps, weights = diagnostics.balance(fit, shift), fit.weights(shift).values
    except UnsupportedShiftError as refusal:
        return display.say(str(refusal), kind="caution")
    chart = Chart(study, f"Balance and weights of {_title(fit)}", max(3, 1.3 + 0.19 * len(gaps)))
    means, variances, sizes = chart.panels(3, width_ratios=[1.3, 1, 1])
    line = np.arange(len(gaps))
    means.scatter(gaps["unweighted"], line, facecolor="none", edgecolor=INK, label="unweighted")
    means.scatter(gaps["weighted"], line, color=colour, s=14, label="weighted")
    means.set(title=_title(fit), xlabel="Mean, observed less shifted (SD)")
    variances.scatter(gaps["variance_ratio"], line, color=colour, s=14)
    variances.axvline(1, color="#888888", linewidth=0.9)
    reach = max(0.1, 1.1 * (gaps["variance_ratio"] - 1).abs().max())
    variances.set(xlabel="Variance, weighted over shifted", xlim=(1 - reach, 1 + reach))
    for axes, labels in ((means, gaps["variable"]), (variances, [""] * len(gaps))):
        axes.set_yticks(line, labels, size="small")
        axes.set_ylim(len(gaps) - 0.5, -0.5)
    sns.histplot(x=weights, bins=40, color=colour, linewidth=0, ax=sizes)
    sizes.set(xlabel="Weight", ylabel="Areas")
    chart.legend(loc="outside upper left", ncols=2)
    return chart
