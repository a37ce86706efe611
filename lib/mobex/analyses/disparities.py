"""Whose exposure the home address gets wrong: exposure by population group."""

from itertools import combinations

import numpy as np
import pandas as pd

from mobex.study.study import Study

PLACES = ["home", "away", "experienced"]


def by_group(study: Study, areas: pd.DataFrame) -> pd.DataFrame:
    """From `exposures.by_area`: each `group`'s mean over its people, for each `exposure`.

    The groups are compared on the same areas: those with exposures, flows and every head count,
    whether or not they have an outcome. `areas_without_counts` says how many that leaves out.
    """
    groups, year, rows = study.settings.population_groups, areas["year"].iloc[0], []
    year = study.resolve_year(None if pd.isna(year) else year)
    counts = study.inputs.table(year, list(groups.values()))
    for exposure, own in areas.dropna(subset=PLACES).groupby("exposure", sort=False):
        is_counted = counts.reindex(own["unit"]).notna().all(axis=1).to_numpy()
        own, lacking = own[is_counted], {"areas_without_counts": int((~is_counted).sum())}
        for group, column in groups.items():
            people = counts[column].reindex(own["unit"]).to_numpy()
            if people.any():
                means = dict(zip(PLACES, np.average(own[PLACES], 0, people), strict=True))
                behind = {"people": people.sum(), "contributors": np.count_nonzero(people)}
                labels = {"year": year, "exposure": exposure, "group": group}
                rows.append(labels | means | lacking | behind)
    return pd.DataFrame(rows)


def gaps(groups: pd.DataFrame) -> pd.DataFrame:
    """From `by_group`: for each two groups, the one that is more exposed at home less the other.

    `change` is the share by which travel widens that gap; it is negative if travel narrows it.
    """
    rows = []
    for _, own in (
        groups.groupby(["year", "exposure"], dropna=False, sort=False) if len(groups) else []
    ):
        ordered = own.sort_values("home", ascending=False).to_dict("records")
        for high, low in combinations(ordered, 2):
            gap = {place: high[place] - low[place] for place in PLACES}
            is_gap = gap["home"] > 1e-9 * abs(high["home"])
            change = gap["experienced"] / gap["home"] - 1 if is_gap else np.nan
            behind = {key: min(high[key], low[key]) for key in ("people", "contributors")}
            names = {"more_exposed": high["group"], "less_exposed": low["group"]}
            labels = {key: high[key] for key in ("year", "exposure", "areas_without_counts")}
            rows.append(labels | names | gap | {"change": change} | behind)
    return pd.DataFrame(rows)
