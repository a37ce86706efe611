"""What a policy would do, and for whom."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from mobex.base.errors import NoChangeError
from mobex.core import effects
from mobex.core.caveats import Caveat
from mobex.core.contrasts import PARTS, Part, contrast, group_rows
from mobex.core.cross_section import CrossSection
from mobex.core.effects import Effect, Row
from mobex.core.fitting import Fit
from mobex.core.policies import Policy
from mobex.core.positivity import support
from mobex.core.subgroups import Subgroups
from mobex.study import doubts
from mobex.study.study import Study

INSIDE, OUTSIDE = "inside the targeted area", "outside it"
REGION, MOST_REGIONS = "within ", 100
# Ways to divide the areas: in each, the positions of every group's.
Splits = list[dict[str, np.ndarray]]


class Assessment(NamedTuple):
    """One policy under one fit."""

    fit: Fit
    policy: Policy
    splits: Splits
    rows: pd.DataFrame


def of_year(
    study: Study, year: int | None
) -> tuple[list[tuple[Policy, str]], dict[str, NoChangeError]]:
    """The study's policies, each with its exposure set; and why any changes nothing this year."""
    acting, unchanged = [], {}
    for named in study.policies.values():
        try:
            policy = named.in_year(year)
            study.cross_section(year, named.exposures).change(policy)
            acting.append((policy, named.exposures))
        except NoChangeError as error:
            unchanged[named.name] = error
    return acting, unchanged


def _reached_regions(study: Study, data: CrossSection, policy: Policy) -> dict[str, np.ndarray]:
    """Those in which anyone's air changes, at home or away."""
    if data.region is None or not 1 < data.region.nunique() <= MOST_REGIONS:
        return {}
    reached = np.count_nonzero(np.hstack(data.change(policy)), axis=1)
    found = group_rows(data, data.region).items()
    return {f"{REGION}{study.called(name)}": rows for name, rows in found if reached[rows].any()}


def assess(
    study: Study,
    fit: Fit,
    policy: Policy,
    comparisons: Sequence[Fit] = (),
    cells: pd.Series | None = None,
    by_region: bool = False,
) -> Assessment:
    """Its parts, its effect inside and outside the targeted area in any `cells` and `by_region`,
    and the totals by simpler models. Those are filed under this estimator, with their `variant`."""
    data = fit.data
    moved = data.change(policy)[0].any(axis=1)
    inside = moved if policy.where is None else policy.reaches(data.places.index)[data.place_rows]
    splits: Splits = [{"all": np.arange(len(data))}]
    if not inside.all():
        sides = {INSIDE: np.flatnonzero(inside), OUTSIDE: np.flatnonzero(~inside)}
        splits.append({name: rows for name, rows in sides.items() if len(rows)})
    subgroups = group_rows(data, cells) if cells is not None and cells.notna().any() else {}
    if subgroups:
        splits.append(subgroups)
    regions = _reached_regions(study, data, policy) if by_region else {}
    if regions:
        splits.append(regions)

    average = data.averages[-1]

    def row(model: Fit, effect: Effect, group: str = "all", part: Part = "total") -> Row:
        labels: Row = {"policy": policy.name, "group": group, "part": part, "average": average}
        labels["is_region"] = group in regions
        return model.row(effect, estimator=fit.estimator, fitted_by=model.estimator, **labels)

    own = [row(fit, fit.effect(policy, part, average), part=part) for part in PARTS]
    for split in splits[1:]:
        if split is subgroups:
            found = Subgroups(fit, split).effects(policy, "total", average)
        else:
            found = {n: fit.group_effect(policy, split[n], "total", average) for n in split}
        own += [row(fit, effect, name) for name, effect in found.items()]
    others = [row(model, model.effect(policy, "total", average)) for model in comparisons]
    if opposed := [r["variant"] for r in others if r["estimate"] * own[0]["estimate"] < 0]:
        own = [effects.with_caveats(r, [Caveat("opposite_sign", {"models": opposed})]) for r in own]
    rows = [*own, *others]
    if not (study.results.estimates(doubts.CHECKS, data.year)["exposures"] == data.name).any():
        rows = [effects.with_caveats(r, [Caveat("unchecked")]) for r in rows]
    people = np.ones(len(data)) if data.population is None else data.population.to_numpy()
    reach = {
        "share_of_areas_moved": moved.mean(),
        "share_of_people_moved": people[moved].sum() / people.sum(),
        "change_beyond_edge": support(data, True).check(contrast(data, policy)).change_beyond_edge,
    }
    return Assessment(fit, policy, splits, effects.frame(rows).assign(**reach))


def by_area(study: Study, case: Assessment) -> pd.DataFrame:
    """Each area's modelled `estimate` and its `sd`, for analysed and left-out areas alike."""
    data, total = case.fit.data, case.rows.iloc[0]
    own = case.fit.unit_effects(
        case.policy, among=study.selection(data.year, data.name).all_areas()
    )
    return own.rename_axis("unit").assign(**total[["year", "policy", "warning", "caveats"]])
