"""The simulation study of appendix E (notebook A2, figure 8)."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from mobex.core.effects import TAIL
from mobex.estimators.basis.model import BasisModel, BasisOptions
from mobex.estimators.design import Contrast, Design, Exposures
from mobex.estimators.splines import Basis, expand

DATA_SETS, UNITS, EXPOSURES, DESTINATIONS = 500, 1000, 5, 10
SHIFT = 0.5
BETA = np.array([0.5, 0.5, 0, 0, 0.3, 0.3, 0, 0, 0.7, 0.7, 0, 0, 0, 0, 0])
# The SD of zeta: how far the effect away departs from that at home.
SCENARIOS = {"no difference": 0.0, "small difference": 0.15, "moderate difference": 0.3}
METHODS = ("shrinkage", "no shrinkage", "misspecified τ", "no mobility")


class Population(NamedTuple):
    observed: Exposures
    tau: np.ndarray

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Population:
        """People travel to ten places, and prefer those whose air is like their own."""
        steps = np.abs(np.subtract.outer(range(EXPOSURES), range(EXPOSURES)))
        home = rng.multivariate_normal(np.zeros(EXPOSURES), 0.7**steps, UNITS)
        away = np.empty_like(home)
        for block in np.array_split(np.arange(UNITS), 10):
            liking = np.exp(-0.4 * cdist(home[block], home))
            liking[np.arange(len(block)), block] = 1e-300
            # The first ten to arrive in an exponential race are a sample without replacement.
            arrivals = rng.standard_exponential(liking.shape) / liking
            chosen = np.argpartition(arrivals, DESTINATIONS)[:, :DESTINATIONS]
            shares = np.take_along_axis(liking, chosen, axis=1)
            away[block] = np.einsum(
                "ij,ijk->ik", shares / shares.sum(axis=1, keepdims=True), home[chosen]
            )
        return cls(Exposures(home, away), rng.beta(30, 10, UNITS))

    def parts(self, zeta: np.ndarray, shift: float) -> tuple[np.ndarray, np.ndarray]:
        """What home and away exposure each add to the mean outcome, after a shift."""
        bases = [Basis(column, degree=3) for column in self.observed.home.T]
        home, away = (expand(bases, values + shift) for values in self.observed)
        return self.tau * (home @ BETA), (1 - self.tau) * (away @ (BETA + zeta))


def _draws(
    population: Population, outcome: np.ndarray, method: str, seed: int
) -> dict[str, np.ndarray]:
    """Posterior draws of each part that the method can estimate."""
    (home, away), tau = population.observed, population.tau
    tau = 0.75 * tau if method == "misspecified τ" else tau
    covariates = tau[:, None]
    if method == "no mobility":
        away, tau, covariates = away[:, :0], np.ones(UNITS), covariates[:, :0]
    observed, names = Exposures(home, away), tuple(f"w{j + 1}" for j in range(EXPOSURES))
    design = Design(outcome, observed, tau, covariates, None, names, ("tau",) * covariates.shape[1])
    shrinkage = method != "no shrinkage"
    options = BasisOptions(degree=3, shrinkage=shrinkage, away_sd=0, iterations=2000, chains=1)
    model = BasisModel(design, options, seed)
    trace, everyone = next(model.sample()), (np.arange(UNITS), np.full(UNITS, 1 / UNITS))
    total, direct = (
        model.contrast(trace, Contrast(observed, Exposures(home + SHIFT, moved), *everyone))
        for moved in (away + SHIFT, away)
    )
    parts = {"direct": direct, "spillover": total - direct} if design.has_away else {}
    return {"total": total} | parts


def run(data_sets: int = DATA_SETS, seed: int = 1) -> pd.DataFrame:
    """A row for each data set, scenario, method and part. The scenarios share their populations."""
    rows = []
    for number, rng in enumerate(np.random.default_rng(seed).spawn(data_sets)):
        population = Population.draw(rng)
        for scenario, spread in SCENARIOS.items():
            zeta = spread * rng.normal(size=len(BETA))
            before, after = (np.array(population.parts(zeta, shift)) for shift in (0, SHIFT))
            direct, spillover = (after - before).mean(axis=1)
            truth = {"total": direct + spillover, "direct": direct, "spillover": spillover}
            outcome = before.sum(axis=0) + rng.normal(size=UNITS)
            for method in METHODS:
                for part, draws in _draws(population, outcome, method, number).items():
                    lower, upper = np.quantile(draws, [TAIL, 1 - TAIL])
                    covered = lower <= truth[part] <= upper
                    rows.append(
                        (scenario, method, part, truth[part], draws.mean() - truth[part], covered)
                    )
    return pd.DataFrame(rows, columns=["scenario", "method", "part", "truth", "error", "covered"])


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    """The `relative_mse` is against the best method for that part and scenario."""
    cases = results.assign(square=results["error"] ** 2).groupby(
        ["part", "scenario", "method"], sort=False
    )
    table = cases.agg(bias=("error", "mean"), mse=("square", "mean"), coverage=("covered", "mean"))
    best = table.groupby(["part", "scenario"])["mse"].transform("min")
    table = table.assign(rmse=table["mse"] ** 0.5, relative_mse=table["mse"] / best).drop(
        columns="mse"
    )
    return table.reset_index().sort_values(
        "part", key=lambda parts: parts.factorize()[0], kind="stable"
    )
