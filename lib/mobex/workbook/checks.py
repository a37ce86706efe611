"""Finding bad input before any kernel starts."""

from collections.abc import Sequence

from mobex.analyses import data_prep, gate, panel, policy
from mobex.base.errors import NoChangeError, examples
from mobex.core import positivity
from mobex.core.fitting import Fit
from mobex.core.models import unsampled
from mobex.inputs.faults import Faults
from mobex.prose import data, notices
from mobex.study.study import Study


def check(study: Study, years: Sequence[int | None], estimators: Sequence[str]) -> None:
    """Set up every model without fitting it."""
    faults = Faults()
    # A fault in the data shows in every year, so one year that has any is enough.
    for year in years:
        for name in study.exposure_sets:
            with faults.gathered():
                study.cross_section(year, name)
                for estimator in estimators if study.has("outcome") else ():
                    Fit(study.cross_section(year, name), estimator, **study.options(estimator))
        with faults.gathered():
            gate.groups(study, year)
        if faults.errors:
            break
    if not faults.errors:
        with faults.gathered():
            _check_policies(study, years)
        with faults.gathered():
            _check_changes(study)
        with faults.gathered():
            _check_primary(study)
    with faults.gathered():
        study.geography.shapes(study.inputs.units)
    with faults.gathered():
        _ = study.geography.neighbours, study.geography.names
    faults.raise_any()


def _check_policies(study: Study, years: Sequence[int | None]) -> None:
    acting, errors = set[str](), dict[str, NoChangeError]()
    for year in years:
        policies, unchanged = policy.of_year(study, year)
        acting |= {one.name for one, _ in policies}
        errors |= unchanged
    for name, error in errors.items():
        if name not in acting and len(years) >= len(study.years):
            raise error


def _check_primary(study: Study) -> None:
    if study.settings.primary == "long_run":
        unsampled(study.panel(), "basis", comparison="long_run", **study.options("basis"))


def _check_changes(study: Study) -> None:
    for year, lag in panel.year_pairs(study):
        for name in study.exposure_sets:
            changes = study.cross_section(year, name).changes_since(
                study.cross_section(year - lag, name)
            )
            Fit(changes, "basis", **study.options("basis"))


def _font_warnings(study: Study) -> list[str]:
    """Of the study's own text that figures may show: its names, labels and categories."""
    settings, inputs = study.settings, study.inputs
    shown = [inputs.latest(name) for name in inputs.values]
    labels = [label for own in shown if own.dtype == "str" for label in own.dropna().unique()]
    files = {"tables", "flows", "geometry", "neighbours", "grids", "downloads", "credit"}
    text = "".join([settings.model_dump_json(exclude=files), *labels])
    if text.isascii():
        return []
    from mobex.plots.theme import without_font

    if not (lacking := without_font(text)):
        return []
    return [
        f"Warning: no font here has {examples(lacking)}, so figures will show boxes instead. For "
        "Chinese, Japanese or Korean, install Noto Sans CJK (on Debian, fonts-noto-cjk), and "
        "delete the file fontlist-*.json in Matplotlib's cache folder."
    ]


def check_report(study: Study) -> str:
    """What `mobex check` prints. It is for the analyst alone, and so it names areas."""
    check(study, study.years, study.estimators)
    parts = [repr(study), data.kept_by_year(study, data_prep.joins(study)).text]
    if len(study.cross_section().join.left_out):
        parts.append(
            f"In the last year, for the headline exposures. {study.cross_section().join.losses()}"
        )
    for name in study.exposure_sets if study.has("outcome") else ():
        caveats = positivity.caveats(study.cross_section(None, name), study.shift(name))
        parts += [f"Warning, for the shift of {name}: {caveat}." for caveat in caveats]
    parts += [*map(str, data.loose_ends(study)), *notices.lacking(study)]
    return "\n\n".join([*parts, *_font_warnings(study), "The study is ready to run."])
