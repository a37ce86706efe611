"""Effects as events a year and as percentages, from totals that may be disclosed."""

import numpy as np
import pandas as pd

from mobex.analyses.policy import Assessment
from mobex.core import effects
from mobex.prose import disclosure
from mobex.study.outcome_scale import OutcomeScale
from mobex.study.study import Study


def for_policies(study: Study) -> tuple[str, OutcomeScale]:
    """The `scale` that a policy is told in. An adjusted rate times people counts nothing."""
    if not (study.settings.outcome.is_crude and study.has("population")):
        return "outcome", study.scale
    gain = "avoided" if study.scale.higher_is_worse else "gained"
    label = f"{study.settings.outcome.label or 'cases'} {gain} a year"
    return "gain", OutcomeScale(label, 1.0, higher_is_worse=False, is_change=False)


def with_gains(study: Study, case: Assessment) -> pd.DataFrame:
    """A policy's rows: as they are; as events a year; and in percent of the observed outcome."""
    data, factors = case.fit.data, {}
    for split in case.splits:
        # An effect and its percentage give away a baseline, and the rest give away a hidden one.
        has_percent = data.outcome.min() >= 0 and disclosure.may_show_split(data, split.values())
        for group, rows in split.items():
            (people, baseline), own = disclosure.coarse_totals(study, data, rows), {"outcome": 1.0}
            if people and data.events_per:
                own["gain"] = -study.scale.harm * people / data.events_per
            if baseline and has_percent:
                own["percent"] = 100 / baseline
            factors[group] = own
    return effects.frame(
        effects.rescaled(row, factor, scale)
        for row in case.rows.to_dict("records")
        for scale, factor in factors[row["group"]].items()
    )


def with_percent(study: Study, pooled: pd.DataFrame, yearly: pd.DataFrame) -> pd.DataFrame:
    """Pooled effects, with the shift's also in percent of the mean outcome of the `yearly` ones."""
    rows = []
    for name, own in pooled.groupby("exposures", sort=False):
        baselines = []
        for year in effects.by_year(
            yearly[(yearly["exposures"] == name) & (yearly["estimator"] == "basis")]
        ):
            data = study.cross_section(year, name)
            is_shown = data.outcome.min() >= 0 and disclosure.may_show_split(data, [])
            baselines.append(disclosure.coarse_mean(data.outcome) if is_shown else np.nan)
        rows += own.to_dict("records")
        if np.isfinite(baselines).all():
            rows.append(effects.rescaled(own.iloc[0], 100 / float(np.mean(baselines)), "percent"))
    return effects.frame(rows)
