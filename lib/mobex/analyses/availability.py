"""Which analyses a study supports, and which estimators each of them takes."""

from mobex import display
from mobex.estimators import estimator_class
from mobex.estimators.protocols import OutcomeModel
from mobex.study.study import Study

OPTIONAL = {
    "gate": "Effects by subgroup",
    "single_exposures": "Effects of single exposures",
    "differencing": "Differencing between years",
    "stacked": "The stacked model",
    "panel_trees": "Trees for the panel",
    "spatial": "Spatial effects",
    "policy": "Policies",
}


def why_skipped(study: Study, analysis: str) -> str:
    """The reason and the key that would turn the analysis on; nothing if it can run."""
    settings = study.settings
    if analysis == "panel_differencing":
        reasons = [why_skipped(study, part) for part in ("differencing", "stacked", "panel_trees")]
        return " ".join(reasons) if all(reasons) else ""
    fixed = [name for name in settings.all_exposures if not study.inputs.is_yearly(name)]
    if analysis in ("differencing", "panel_trees") and settings.panel_lags and fixed:
        return f"{OPTIONAL[analysis]}: skipped, because {', '.join(fixed)} has no yearly values."
    mixture = any(len(names) > 1 for names in settings.exposures.values())
    needs = {
        "gate": (settings.subgroups, "names no subgroups", "subgroups"),
        "single_exposures": (mixture, "has no set of several exposures", "exposures"),
        "differencing": (settings.panel_lags, "names no gaps between years", "panel_lags"),
        "panel_trees": (
            len(study.years) > 1 and "bart" in study.estimators and not fixed,
            "needs `bart` and yearly exposures for two or more years",
            "years",
        ),
        "stacked": (settings.columns.region, "has no regions", "columns.region"),
        "spatial": (
            settings.geometry or settings.neighbours,
            "has no shapes or neighbours",
            "geometry",
        ),
        "policy": (settings.policies, "names no policies", "policies"),
    }
    present, lack, key = needs.get(analysis, (True, "", ""))
    reason = f"skipped, because the study {lack}. The key `{key}` turns this on."
    return "" if present else f"{OPTIONAL[analysis]}: {reason}"


def takes(analysis: str, estimator: str) -> bool:
    kind = estimator_class(estimator)
    # pymc-bart would have to be fitted again for every notebook.
    reusable = not issubclass(kind, OutcomeModel) or kind.reloadable
    return {
        **dict.fromkeys(["gate", "curves", "policy"], issubclass(kind, OutcomeModel) and reusable),
        "single_exposures": reusable,
        "sensitivity": estimator in ("basis", "bart"),
        "spatial": kind.supports_spatial,
    }.get(analysis, True)


def runs(study: Study, notebook: str, estimator: str) -> bool:
    """Whether a notebook has anything to do for an estimator."""
    parts = ["single_exposures", "curves"] if notebook == "components" else [notebook]
    return any(takes(part, estimator) and not why_skipped(study, part) for part in parts)


def taking(study: Study, analysis: str, estimator: str) -> list[str]:
    """Of one estimator or "all", those that the analysis applies to."""
    return [name for name in study.resolve_estimators(estimator) if takes(analysis, name)]


def estimators(study: Study, analysis: str, estimator: str) -> list[str]:
    """The same, or none if the study cannot support it."""
    return [] if why_skipped(study, analysis) else taking(study, analysis, estimator)


def notice(study: Study, analysis: str, estimator: str | None = None) -> display.Shown:
    """What a notebook will leave out, and why."""
    chosen = [] if estimator is None else study.resolve_estimators(estimator)
    passed_over = ", ".join(name for name in chosen if not takes(analysis, name))
    others = f"This analysis does not apply to {passed_over}." * bool(passed_over)
    return display.say(why_skipped(study, analysis) or others, kind="caution")
