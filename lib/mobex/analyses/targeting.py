"""Where a small cut would do most good, counting visitors as well as residents."""

import numpy as np
import pandas as pd
from scipy import sparse

from mobex.analyses.linearised import Linearised
from mobex.analyses.self_check import Spillover
from mobex.base.errors import InputError
from mobex.core.caveats import columns_for
from mobex.core.cross_section import CrossSection
from mobex.core.effects import TAIL
from mobex.core.fitting import Fit
from mobex.core.policies import Shift
from mobex.estimators.basis.model import BasisModel
from mobex.estimators.design import Exposures
from mobex.study.study import Study

# Intervals are given for this many places, which leaves room for a few that may not be shown.
WITH_INTERVALS = 50
# The share of the cut over which its slope is taken.
STEP = 1e-4


def cut_effects(fit: Fit, cut: Shift, data: CrossSection) -> tuple[np.ndarray, np.ndarray]:
    """To first order, what cutting each place alone does to the mean outcome of `data`'s people.

    Both are (places, terms), to be multiplied by the coefficients: for the place's own residents,
    and for its visitors.
    """
    if type(fit.model) is not BasisModel or fit.mobility is not True:
        raise InputError("Places are ranked by `basis`, with mobility.")
    home, away = data.home.to_numpy(), data.away.to_numpy()
    step, rows = STEP * cut.amounts(fit.data.home.std()).to_numpy(), np.arange(len(data))
    people = np.ones(len(data)) if data.population is None else data.population.to_numpy()
    slopes = []
    for h, a in ((step, 0), (0, step)):
        areas = fit.areas(data, Exposures(home - h, away - a), Exposures(home + h, away + a))
        before, after = fit.model.terms.of_areas(areas)
        slopes.append((after - before) * (people / people.sum() / (2 * STEP))[:, None])
    lives_in = sparse.csr_array(
        (np.ones(len(data)), (rows, data.place_rows)), data.mapping.alpha.shape
    )
    # Those who reach no other known place breathe their own air all day.
    own = data.mapping.alpha.multiply(lives_in)
    return lives_in.T @ slopes[0] + own.T @ slopes[1], (data.mapping.alpha - own).T @ slopes[1]


def ranking(study: Study, fit: Fit, cut: Shift) -> pd.DataFrame:
    """The study's areas, best first, by the gain from the cut in that place alone.

    Areas that are left out of the fit count like the rest. For a crude rate the gain is in events
    a year, and otherwise in the mean outcome. Where the data cannot settle the spillover, visitors
    are not counted.
    """
    data = study.selection(fit.data.year, fit.data.name).all_areas()
    residents, visitors = (terms[data.place_rows] for terms in cut_effects(fit, cut, data))
    factor = study.scale.factor
    if data.events_per and data.population is not None:
        factor = data.population.sum() / data.events_per
    draws = fit.posterior["coefficients"].to_numpy().reshape(-1, residents.shape[1])
    draws = -study.scale.harm * factor * draws
    gains = {"everyone": residents + visitors, "residents": residents}
    table = pd.DataFrame({who: terms @ draws.mean(axis=0) for who, terms in gains.items()})
    is_settled = Spillover.of(Linearised(fit), cut).can_be_settled
    if not is_settled:
        table["everyone"], gains["everyone"] = table["residents"], residents
    ranks = table.rank(ascending=False, method="first").astype(int)
    table = table.assign(rank=ranks["everyone"], rank_by_residents=ranks["residents"])
    table["counts_visitors"] = is_settled
    top = table.index[table["rank"] <= WITH_INTERVALS]
    limits = np.quantile(gains["everyone"][top] @ draws.T, [TAIL, 1 - TAIL], axis=1)
    table.loc[top, ["lower", "upper"]] = limits.T
    table = table.set_axis(data.units.rename("unit"))
    # A blank region would mark the areas whose rows are omitted.
    has_regions = data.region is not None and data.region.notna().all()
    table = table.assign(
        region=data.region.map(study.called) if data.region is not None and has_regions else None,
        population=data.population,
    )
    table["name"] = study.geography.names.reindex(table.index)
    return table.assign(**columns_for(fit.effect(cut).caveats)).sort_values("rank")
