"""What a page leaves out or takes for granted, and why."""

from collections.abc import Mapping, Sequence

from mobex.base.output import Output
from mobex.base.wording import ESTIMATORS
from mobex.base.words import listed, span
from mobex.core.panel import COMPARISONS
from mobex.estimators import estimator_class, parse_options
from mobex.prose import data, disclosure
from mobex.prose.names import of_estimator
from mobex.prose.text import say, shift_in_words
from mobex.study.features import FEATURES, Needs, unmet
from mobex.study.study import Study

# For each feature: what it allows, and what a study without it lacks.
WITHOUT = {
    "outcome": ("Effects on health", "has no outcome"),
    "population_groups": ("Exposure by population group", "names no such groups"),
    "subgroups": ("Effects by subgroup", "names no subgroups"),
    "mixture": ("Effects of single exposures", "has no set of several exposures"),
    "panel_lags": ("Differencing between years", "names no gaps between years"),
    "years": ("All years in one model", "has only one year"),
    "yearly_exposures": ("Changes within areas", "has an exposure without yearly values"),
    "regions": ("The stacked model", "has no regions"),
    "neighbours": ("Spatial effects", "has no shapes or neighbours"),
    "population": ("Precision weights and averages over people", "has no populations"),
    "policies": ("Policies", "names no policies"),
}


def why_skipped(study: Study, needs: Needs) -> list[str]:
    """For each need that the study does not meet: what is skipped, and the key that turns it on."""
    return [
        f"{WITHOUT[need][0]}: skipped, because the study {WITHOUT[need][1]}. "
        f"The key `{FEATURES[need].key}` turns this on."
        for need in unmet(study, needs)
        if need in WITHOUT
    ]


def lacking(study: Study) -> list[str]:
    """All that the study cannot support."""
    features = list(WITHOUT) if study.has("outcome") else ["outcome", "population_groups"]
    return why_skipped(study, features)


def skipped(study: Study, needs: Needs, estimator: str | Sequence[str] = ()) -> Output:
    """What the study cannot support; or else which of the estimators cannot do this."""
    passed_over = [
        name for name in study.resolve_estimators(estimator) if unmet(study, needs, name)
    ]
    others = [f"This analysis does not apply to {', '.join(passed_over)}."] if passed_over else []
    return say(*(why_skipped(study, needs) or others), kind="caution")


def introduction(estimator: str) -> str:
    """Its plain name, and one line on it."""
    if estimator not in ESTIMATORS:
        return ""
    name, line = ESTIMATORS[estimator]
    return f"{name[0].upper()}{name[1:]} ({estimator}): {line}."


def estimators(names: Sequence[str]) -> Output:
    return say(*map(introduction, names))


def shifts(study: Study) -> Output:
    return say(
        *(
            f"The shift of {study.called(name)} means {shift_in_words(study, name)}, everywhere at "
            "once."
            for name in study.exposure_sets
        )
    )


def uses_blocks(study: Study, estimator: str) -> bool:
    """Whether a weighting estimator's spatial intervals come from blocks of areas."""
    options = parse_options(estimator, study.settings.options.get(estimator, {}))
    return getattr(options, "in_blocks", False)


def spatial_errors(study: Study, estimators: Sequence[str]) -> Output:
    """Whether the intervals allow for neighbours being alike."""
    able = {name: estimator_class(name).can for name in estimators if study.is_spatial}
    weighting = [name for name, can in able.items() if {"spatial", "weights"} <= can]
    in_blocks = [name for name in weighting if uses_blocks(study, name)]
    kinds = {
        "{} neighbours share spatial effects, which also take up broad regional patterns.": [
            name for name, can in able.items() if {"spatial", "draws"} <= can
        ],
        "{} the outcome's spatial effects are taken out before it is weighted.": [
            name for name in weighting if name not in in_blocks
        ],
        "{} intervals come from blocks of areas, and regional patterns stay in.": in_blocks,
        "{} areas are taken as independent. Where neighbours share causes that no covariate "
        "measures, such intervals are too narrow, and even the sign can be wrong.": [
            name for name in estimators if "spatial" not in able.get(name, ())
        ],
    }
    sentences = [
        text.format(f"By {listed(list(map(of_estimator, names)))},")
        for text, names in kinds.items()
        if names
    ]
    return say(*sentences, kind="caution" if list(kinds.values())[-1] else "finding")


def gaps(study: Study, not_run: Sequence[str]) -> Output:
    """What has not been run on the current inputs, and what the study cannot support."""
    notes = [*lacking(study), *disclosure.without_names(data.warnings(study))]
    if not_run:
        notes.insert(0, f"Not run yet, or out of date: {'; '.join(not_run)}.")
    if years := study.results.other_years():
        notes.append(f"This page leaves out {span(years)}, which `years` does not list.")
    return say(*notes, kind="caution") if notes else say("Every analysis has run.")


def unsupported_comparisons(study: Study, reasons: Mapping[str, Mapping[str, str]]) -> Output:
    """From `panel.why_unsupported`, by exposure set."""
    sentences = (
        f"For {study.called(name)}, there is no estimate from {COMPARISONS[comparison]}: {reason}."
        for name, own in reasons.items()
        for comparison, reason in own.items()
    )
    return say(*sentences, kind="caution")
