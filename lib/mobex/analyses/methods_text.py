"""A methods paragraph, written from the settings that were used (notebook 13)."""

from importlib.metadata import version
from pathlib import Path

import pandas as pd

from mobex import display
from mobex.analyses import findings
from mobex.display import listed, span
from mobex.estimators import parse_options
from mobex.study.study import Study


def _data(study: Study, recorded: pd.DataFrame) -> str:
    settings, (fewest, most) = study.settings, recorded["n"].agg(["min", "max"]).astype(int)
    size = f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"
    years = sorted(recorded["year"].dropna().unique())
    text = f"We studied {study.scale.label} in {size} {'simulated ' * study.simulated}areas"
    text += (
        f", in the years {span(years)}" if len(years) > 1 else "".join(f", in {y}" for y in years)
    )
    if settings.outcome.strata:
        text += (
            f", {settings.outcome.standardise}ly standardised by {listed(settings.outcome.strata)}"
        )
    limits = [f"in {listed(settings.restrict.regions)}"] * bool(settings.restrict.regions)
    limits += [f"of at least {n:,g} people" for n in [settings.restrict.min_population] if n]
    text += f". Only areas {' and '.join(limits)} were analysed" * bool(limits)
    names = listed([study.label(name) for name in settings.exposures[study.exposure_sets[0]]])
    lag = f", at a lag of {span(settings.lags)} year{'s' * (settings.lags != [1])}" * any(
        settings.lags
    )
    return f"{text}. Exposure was to {names}{lag}{' on average' * (len(settings.lags) > 1)}."


def _gaps(study: Study) -> str:
    ways, filled = {"carry": "carried forward", "interpolate": "interpolated"}, []
    for table in study.settings.tables:
        by_column = table.fill if isinstance(table.fill, dict) else {table.file: table.fill}
        filled += [f"{ways[way]} for {Path(name).name}" for name, way in by_column.items() if way]
    years = f"Years without a value were {listed(filled)}, though never for an outcome. "
    return years * bool(filled) + "Areas with a missing value were left out."


def _mobility(study: Study) -> str:
    flows = study.settings.flows
    assert flows is not None
    time = "was the share of time that the flows place there"
    if flows.time_away:
        time = f"assumed that those who leave spend {flows.time_away:.0%} of their time away"
    elif flows.mean_time_at_home:
        time = f"followed the share who leave, scaled to a mean of {flows.mean_time_at_home:.0%}"
    elif flows.time_at_home:
        time = f"was given by {flows.time_at_home}"
    return (
        "Each area's exposure away from home was the mean over its residents' destinations, "
        f"weighted by origin-destination flows. Time at home {time}."
    )


def _estimator(study: Study, name: str, spatial: bool) -> str:
    options = parse_options(name, study.settings.options.get(name, {})).model_dump()
    curves = (
        f"polynomials of degree {options['degree']}"
        if options.get("degree")
        else "natural cubic splines"
    )
    prior = " and a horseshoe prior on the difference between home and away" * options.get(
        "shrinkage", False
    )
    likelihood = options.get("likelihood", "normal").replace("_", " ")
    model = f"a Bayesian {likelihood} regression with {curves}{prior}"
    weights = "entropy balancing" if options.get("weights") == "entropy" else "logistic regression"
    trees = f"a sum of {options.get('trees')} Bayesian additive regression trees"
    words = {
        "basis": model,
        "pymc": f"{model}, in PyMC",
        "bart": trees,
        "pymc-bart": f"{trees}, in PyMC",
        "ipw": f"weighting by {weights}",
        "dr": f"a doubly robust estimator with {options.get('folds')}-fold cross-fitting",
    }.get(name, name)
    columns, sampled = study.settings.columns, "chains" in options
    more = [f"{options.get('chains')} chains"] * sampled
    sized = columns.population or columns.standard_error
    more += ["precision weights"] * bool(
        options.get("precision_weights") and sized and likelihood == "normal"
    )
    more += ["spatial random effects" if sampled else "intervals from spatial blocks"] * spatial
    return words + f" ({'; '.join(more)})" * bool(more)


def paragraph(study: Study, main_effects: pd.DataFrame) -> display.Shown:
    rows = main_effects[main_effects["exposures"] == study.exposure_sets[0]]
    if rows.empty:
        return display.NOTHING
    used = rows.groupby("estimator", sort=False)["spatial"].any()
    covariates = listed([*study.settings.columns.covariates, "time at home"])
    shift = findings.shift_in_words(study, study.exposure_sets[0])
    each = "each year" if rows["year"].nunique() > 1 else "the data"
    models = listed([_estimator(study, name, spatial) for name, spatial in used.items()])
    return display.say(
        f"{_data(study, rows)} {_mobility(study)} We estimated the mean change in the outcome "
        f"from {shift}, at home and away, adjusting for {covariates}. {_gaps(study)} "
        f"We fitted {each} by {models}. Intervals are 95%. These are effects "
        "on areas, and need not hold for individuals; they are causal only if no confounder was "
        f"missed. We used mobex {version('mobex')}, with seed {study.settings.seed}."
    )
