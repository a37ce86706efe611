"""Figures that check an analysis: overlap, chains and balance."""

import numpy as np
import pandas as pd
import seaborn as sns

from mobex.plots.chart import Chart, figure
from mobex.plots.theme import INK, colour_of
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


@figure
def trace(study: Study, chains: pd.DataFrame) -> Chart:
    """From `diagnostics.chains`: each chain's path and distribution."""
    title, quantities = chains["fit"].iloc[0], chains.groupby("quantity", sort=False)
    chart = Chart(study, f"Trace plots: {title}", 4.0)
    panels = chart.subplots(2, 2, sharex="col", sharey="row", width_ratios=[5, 1])
    ends = [colour_of(chains["estimator"].iloc[0]), INK]
    colours = sns.blend_palette(ends, max(chains["chain"].max(), 2))
    for (path, density), (name, rows) in zip(panels, quantities, strict=True):
        for number, values in rows.groupby("chain")["value"]:
            draws, colour = study.scale.factor * values.to_numpy(), colours[number - 1]
            path.plot(draws, color=colour, linewidth=0.5, alpha=0.7, label=f"chain {number}")
            sns.kdeplot(y=draws, color=colour, warn_singular=False, ax=density)
        path.set(ylabel=name)
        density.set(xticks=[], xlabel="")
    panels[0, 0].set_title(f"{title} ({study.scale.label})")
    panels[1, 0].set_xlabel("Draw, after burn-in and thinning")
    panels[1, 1].set_xlabel("Density")
    chart.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper left", ncols=8)
    return chart


@figure
def balance(study: Study, gaps: pd.DataFrame) -> Chart:
    """From `diagnostics.balance`: how well weighted areas resemble the shifted ones."""
    title, colour = gaps["fit"].iloc[0], colour_of(gaps["estimator"].iloc[0])
    chart = Chart(study, f"Balance and weights: {title}", max(3, 1.3 + 0.19 * len(gaps)))
    means, variances, sizes = chart.panels(3, width_ratios=[1.3, 1, 1])
    line = np.arange(len(gaps))
    means.scatter(gaps["unweighted"], line, facecolor="none", edgecolor=INK, label="unweighted")
    means.scatter(gaps["weighted"], line, color=colour, s=14, label="weighted")
    means.set(title=title, xlabel="Mean, observed less shifted (SD)")
    variances.scatter(gaps["variance_ratio"], line, color=colour, s=14)
    variances.axvline(1, color="#888888", linewidth=0.9)
    reach = max(0.1, 1.1 * (gaps["variance_ratio"] - 1).abs().max())
    variances.set(xlabel="Variance, weighted over shifted", xlim=(1 - reach, 1 + reach))
    for axes, labels in ((means, gaps["variable"]), (variances, [""] * len(gaps))):
        axes.set_yticks(line, labels, size="small")
        axes.set_ylim(len(gaps) - 0.5, -0.5)
    sns.histplot(x=gaps.attrs["weights"].values, bins=40, color=colour, linewidth=0, ax=sizes)
    sizes.set(xlabel="Weight", ylabel="Areas")
    chart.legend(loc="outside upper left", ncols=2)
    return chart
