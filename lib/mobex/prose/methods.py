"""A methods paragraph, written from the settings that were used."""

from importlib.metadata import version
from pathlib import Path

import pandas as pd

from mobex.analyses import primary
from mobex.base.output import Output
from mobex.base.words import listed, span
from mobex.core.caveats import caveats_of
from mobex.core.panel import COMPARISONS
from mobex.estimators import estimator_class, expected_exposure, parse_options
from mobex.prose.disclosure import screened
from mobex.prose.names import of_estimator
from mobex.prose.notices import uses_blocks
from mobex.prose.text import amounts_in_words, say, shift_in_words
from mobex.study.study import Study

PAPER = (
    "Shin and colleagues, \N{LEFT DOUBLE QUOTATION MARK}A Spatial Interference Approach to "
    "Account for Mobility in Air Pollution Studies with Multivariate Continuous Treatments"
    "\N{RIGHT DOUBLE QUOTATION MARK} (arXiv:2305.14194)"
)


def _data(study: Study, recorded: pd.DataFrame) -> str:
    settings, (fewest, most) = study.settings, recorded["n"].agg(["min", "max"]).astype(int)
    size = f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"
    areas = f"simulated {study.areas_name}" if study.simulated else study.areas_name
    text = f"We studied {study.scale.label} in {size} {areas}"
    if years := sorted(recorded["year"].dropna().unique()):
        text += f", in the years {span(years)}" if len(years) > 1 else f", in {years[0]}"
    if strata := settings.outcome.strata:
        text += f", {settings.outcome.standardise}ly standardised by {listed(strata)}"
    limits = []
    if settings.restrict.regions:
        limits.append(f"in {listed(list(map(study.called, settings.restrict.regions)))}")
    if settings.restrict.min_population:
        limits.append(f"of at least {settings.restrict.min_population:,.0f} people")
    if any(
        caveat.code == "larger_areas"
        for row in recorded.to_dict("records")
        for caveat in caveats_of(row)
    ):
        limits.append("large enough that a suppressed count would be rare")
    if limits:
        text += f". Only areas {' and '.join(limits)} were analysed"
    names = listed([study.label(name) for name in settings.exposures[study.exposure_sets[0]]])
    text += f". Exposure was to {names}"
    if any(settings.lags):
        text += f", at a lag of {span(settings.lags)} {'year' if settings.lags == [1] else 'years'}"
    return f"{text} on average." if len(settings.lags) > 1 else f"{text}."


def _gaps(study: Study) -> str:
    ways, filled = {"carry": "carried forward", "interpolate": "interpolated"}, []
    for table in study.settings.tables:
        by_column = table.fill if isinstance(table.fill, dict) else {table.file: table.fill}
        filled += [f"{ways[way]} for {Path(name).name}" for name, way in by_column.items() if way]
    text = "Areas with a missing value were left out."
    return (
        f"Years without a value were {listed(filled)}, though never for an outcome. {text}"
        if filled
        else text
    )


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


def _spatial_form(study: Study, name: str) -> str:
    if "weights" not in estimator_class(name).can:
        return "spatial random effects"
    if uses_blocks(study, name):
        return "intervals from spatial blocks"
    return "the outcome less a regression's spatial random effects"


def _estimator(study: Study, name: str, spatial: bool, areas: int) -> str:
    kind, options = estimator_class(name), parse_options(name, study.settings.options.get(name, {}))
    values, columns, more = options.model_dump(), study.settings.columns, []
    if "chains" in values:
        more.append(f"{values['chains']} chains")
    is_weighted = values.get("precision_weights") and values.get("likelihood", "normal") == "normal"
    if is_weighted and (columns.population or columns.standard_error):
        more.append("precision weights")
    has_score = expected_exposure.is_worthwhile(areas, len(columns.covariates))
    if has_score and getattr(options, "adjusts_flexibly", False):
        more.append("a propensity score from boosted trees")
    if spatial:
        more.append(_spatial_form(study, name))
    description = kind.description(options) or name
    return f"{description} ({'; '.join(more)})" if more else description


def _primary(study: Study) -> str:
    how = f"by {of_estimator(primary.estimator(study))}"
    if primary.is_of_all_years(study):
        scale = "the log of the rate" if study.settings.outcome.per else "the outcome"
        is_curved = (study.options("basis").get("degree") or 1) > 1
        shape = "curves" if is_curved else "straight lines"
        how += (
            f", from one model of all years with a level for each year and {shape} for "
            f"{scale}, and uses only {COMPARISONS[study.settings.primary]}"
        )
    elif len(study.years) > 1:
        how += f", in {study.years[-1]}"
    return (
        f"The primary estimate is {how}. It is quoted for {amounts_in_words(study)}, at home and "
        "away, by extending the slope."
    )


@screened
def paragraph(study: Study, main_effects: pd.DataFrame) -> Output:
    rows = main_effects[main_effects["exposures"] == study.exposure_sets[0]]
    used = rows.groupby("estimator", sort=False)["spatial"].any()
    covariates = listed([*map(study.called, study.settings.columns.covariates), "time at home"])
    shift = shift_in_words(study, study.exposure_sets[0])
    each = "each year" if rows["year"].nunique() > 1 else "the data"
    areas = rows["n"].max()
    models = listed([_estimator(study, name, spatial, areas) for name, spatial in used.items()])
    return say(
        f"{_data(study, rows)} {_mobility(study)} We adjusted for {covariates}. {_gaps(study)} "
        f"{_primary(study)} We also estimated the mean change in the outcome from {shift}, and "
        f"for that fitted {each} by {models}. Intervals are 95%. These are effects on areas, and "
        "need not hold for individuals; they are causal only if no confounder was missed. The "
        f"method is that of {PAPER}. We used mobex {version('mobex')} (the mobex developers; MIT "
        f"licence), with seed {study.settings.seed}."
    )
