"""Finding bad input before any kernel starts."""

from collections.abc import Sequence

from mobex.analyses import data_prep, gate, panel, policy
from mobex.base.errors import NoChangeError
from mobex.core import positivity
from mobex.core.fitting import Fit
from mobex.prose import data, notices
from mobex.study.study import Study


def check(study: Study, years: Sequence[int | None], estimators: Sequence[str]) -> None:
    """Set up every model without fitting it."""
    acting, errors = set[str](), dict[str, NoChangeError]()
    for year in years:
        for name in study.exposure_sets:
            for estimator in estimators:
                Fit(study.cross_section(year, name), estimator, **study.options(estimator))
        gate.groups(study, year)
        policies, unchanged = policy.of_year(study, year)
        acting |= {one.name for one, _ in policies}
        errors |= unchanged
    for name, error in errors.items():
        if name not in acting and len(years) >= len(study.years):
            raise error
    for year, lag in panel.year_pairs(study):
        for name in study.exposure_sets:
            changes = study.cross_section(year, name).changes_since(
                study.cross_section(year - lag, name)
            )
            Fit(changes, "basis", **study.options("basis"))
    study.shapes(study.inputs.units)


def check_report(study: Study) -> str:
    """What `mobex check` prints. It is for the analyst alone, and so it names areas."""
    check(study, study.years, study.estimators)
    parts = [repr(study), data.kept_by_year(study, data_prep.joins(study)).text]
    if len(study.cross_section().join.left_out):
        parts.append(
            f"In the last year, for the headline exposures. {study.cross_section().join.losses()}"
        )
    for name in study.exposure_sets:
        caveats = positivity.caveats(study.cross_section(None, name), study.shift(name))
        parts += [f"Warning, for the shift of {name}: {caveat}." for caveat in caveats]
    parts += [*map(str, data.loose_ends(study)), *notices.why_skipped(study, list(notices.WITHOUT))]
    return "\n\n".join([*parts, "The study is ready to run."])
