"""Where a small cut would do most good, counting visitors as well as residents (notebook 11)."""

import numpy as np
import pandas as pd
from scipy import sparse

from mobex import disclosure, display
from mobex.analyses import availability, findings, positivity, verdict
from mobex.analyses.policy import gain_factor, main_scale
from mobex.effects import TAIL, warned
from mobex.errors import InputError
from mobex.estimators.basis.model import BasisModel
from mobex.estimators.design import Contrast, Exposures
from mobex.fitting import Fit
from mobex.policies import Shift
from mobex.study.study import Study

TOP = 10
# The share of the cut over which its slope is taken.
STEP = 1e-4


def cut_effects(fit: Fit, cut: Shift) -> tuple[np.ndarray, np.ndarray]:
    """To first order, what cutting each place alone does to the mean outcome, over people if known.

    Both are (places, terms), to be multiplied by the coefficients: for the place's own residents,
    and for its visitors.
    """
    if type(fit.model) is not BasisModel or fit.mobility is not True:
        raise InputError("Places are ranked by `basis`, with mobility.")
    data, (home, away) = fit.data, fit.design.observed
    step, rows = STEP * cut.amounts(data.home.std()).to_numpy(), np.arange(len(data))
    people = np.ones(len(data)) if data.population is None else data.population.to_numpy()
    slopes = [
        fit.model.terms.changes(
            Contrast(Exposures(home - h, away - a), Exposures(home + h, away + a), rows, people)
        )
        * (people / people.sum() / (2 * STEP))[:, None]
        for h, a in ((step, 0), (0, step))
    ]
    lives_in = sparse.csr_array(
        (np.ones(len(data)), (rows, data.place_rows)), data.mapping.alpha.shape
    )
    # Those who reach no other known place breathe their own air all day.
    own = data.mapping.alpha.multiply(lives_in)
    return lives_in.T @ slopes[0] + own.T @ slopes[1], (data.mapping.alpha - own).T @ slopes[1]


def _cut_size(study: Study) -> float:
    return -abs(study.settings.shift_sd)


def ranking(study: Study, year: int | None, estimator: str = "all") -> pd.DataFrame:
    """Every place, best first, by the gain from the study's shift as a cut in that place alone."""
    if "basis" not in availability.estimators(study, "policy", estimator):
        return pd.DataFrame()
    fit, (name, scale) = study.fit(year, "basis"), main_scale(study)
    data, cut = fit.data, study.shift(size=_cut_size(study))
    residents, visitors = cut_effects(fit, cut)
    people = data.population.sum() if name == "gain" and data.population is not None else None
    factor = gain_factor(study, people)
    draws = (
        scale.factor
        * factor
        * fit.posterior["coefficients"].to_numpy().reshape(-1, residents.shape[1])
    )
    gains = {"everyone": residents + visitors, "residents": residents}
    table = pd.DataFrame(
        {who: terms @ draws.mean(axis=0) for who, terms in gains.items()}, data.places.index
    )
    ranks = table.rank(ascending=False, method="first").astype(int)
    table = table.assign(rank=ranks["everyone"], rank_by_residents=ranks["residents"])
    if data.population is not None:
        # A gain is proportional to the population, which may be a small count.
        table = table[~(data.population.reindex(table.index) < disclosure.FEWEST)]
    table = table.sort_values("rank")
    top = gains["everyone"][data.places.index.get_indexer(table.index[:TOP])] @ draws.T
    table.loc[table.index[:TOP], ["lower", "upper"]] = np.quantile(top, [TAIL, 1 - TAIL], axis=1).T
    if region := study.settings.columns.region:
        table["region"] = study.inputs.latest(region)
    everywhere = positivity.with_warnings(fit.effects(cut), fit, cut)
    return table.assign(warning=warned(everywhere, verdict.doubts(study, year, data.name))[0])


def top_table(study: Study, ranked: pd.DataFrame) -> display.Shown:
    if ranked.empty:
        return display.NOTHING
    top, (name, scale) = ranked.head(TOP), main_scale(study)
    gain = scale.label if name == "gain" else f"gain in the mean of {scale.label}"
    shown = top.filter(["rank", "region"]).assign(
        **{
            gain: [display.interval(*row) for row in top[["everyone", "lower", "upper"]].to_numpy()]
        },
        of_which_visitors=top["everyone"] - top["residents"],
        rank_by_residents_alone=top["rank_by_residents"],
    )
    if top["warning"].any():
        shown["warning"] = top["warning"].map(findings.brief)
    return display.table(shown.rename_axis("place"), "The places where a cut would do most")


def describe(study: Study, ranked: pd.DataFrame) -> display.Shown:
    if ranked.empty:
        return display.say("Places are ranked on this year's page for basis.")
    words = findings.shift_in_words(study, study.exposure_sets[0], _cut_size(study))
    cut = f"The cut is {words}, in one place at a time."
    if (ranked["lower"].head(TOP) > 0).mean() <= 0.5 or ranked["warning"].any():
        return display.say(
            cut,
            "It is not clear that this would help even in the first places, so the ranking is no "
            "guide to action.",
            kind="caution",
        )
    count = max(TOP, len(ranked) // 20)
    missed = (ranked["rank_by_residents"].head(count) > count).sum()
    share = 1 - ranked["residents"].head(count).sum() / ranked["everyone"].head(count).sum()
    return display.say(
        cut,
        f"A ranking by residents alone would leave out {missed:,} of the best {count:,} places."
        + f" In those, about {share:.0%} of the gain goes to visitors." * bool(0 < share < 1),
    )
