"""What a reader sees in place of a column's or an estimator's own name."""

import re

from mobex.base.wording import ESTIMATORS
from mobex.study.study import Study

# What joins the names in a label that the library has put together.
JOINS = re.compile(r"(, |: |; | at home$| away$)")


def of_estimator(name: str) -> str:
    return ESTIMATORS[name].name if name in ESTIMATORS else name


def plain(study: Study, label: str, estimators: bool = True) -> str:
    """A cell, heading or tick, with each whole name in it replaced. Words in a phrase stay."""

    def called(name: str) -> str:
        if name.replace(".", "").isdecimal():
            return name  # It may be a number, so a region's code is labelled where it is used.
        if name in study.settings.labels or not estimators or name in study.inputs.values:
            return study.called(name)
        return of_estimator(name)

    return called(label) if called(label) != label else "".join(map(called, JOINS.split(label)))
