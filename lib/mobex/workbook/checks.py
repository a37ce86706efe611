"""Finding bad input before any kernel starts."""

from collections.abc import Sequence

from mobex import display
from mobex.analyses import availability, data_prep, gate, panel, policy
from mobex.study.study import Study


def check(study: Study, years: Sequence[int | None], estimators: Sequence[str]) -> list[str]:
    """Set up every model without fitting it, and return notes on what the files leave unused."""
    for year in years:
        for exposures in study.exposure_sets:
            for estimator in estimators:
                study.unfitted(year, estimator, exposures)
        gate.groups(study, year)
    policy.check(study, years)
    for year, lag in panel.year_pairs(study):
        for exposures in study.exposure_sets:
            study.unfitted(year, "basis", exposures, since=year - lag)
    return data_prep.loose_ends(study)


def check_report(study: Study) -> str:
    """What `mobex check` prints."""
    notes = check(study, study.years, study.estimators)
    notes += filter(None, (availability.why_skipped(study, name) for name in availability.OPTIONAL))
    kept = display.table(data_prep.kept_by_year(data_prep.joins(study))).text
    return "\n\n".join([repr(study), kept, *notes, "The study is ready to run."])
