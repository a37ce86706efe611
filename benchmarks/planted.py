"""Do the intervals hold on real maps? Effects are planted in SIMULATED outcomes on real designs.

`python planted.py [DESIGN...] [--sets N]`. The last three designs played no part in any
choice of model.
"""

import argparse
import zlib
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import cho_solve
from scipy.sparse.csgraph import laplacian

import mobex
from mobex.estimators.design import adjacency
from real_maps import kilometres, study

# In deaths per 100: the effect of an SD of every exposure, and the SD of the spatial errors.
EFFECT, FIELD_SD, SHIFT = 0.08, 0.25, 0.05
DATA_SETS = {"basis": 200, "ipw": 200, "dr": 200, "bart": 50}
OPTIONS = {"bart": {"iterations": 3000}}


def _by_state(data: mobex.CrossSection) -> np.ndarray:
    states = pd.factorize(data.region)[0]
    return 0.6 * np.equal.outer(states, states) + 0.4 * np.exp(-kilometres(data) / 300)


def _by_borders(data: mobex.CrossSection) -> np.ndarray:
    structure = laplacian(adjacency(data.graph.edges, len(data))).toarray()
    covariance = np.linalg.inv(structure + 1 / len(data))
    return covariance / np.diag(covariance - 1 / len(data)).mean()


def _smooth(data: mobex.CrossSection) -> np.ndarray:
    """Matérn 5/2, at a scale that suits the map."""
    scaled = kilometres(data)
    scaled /= 0.15 * scaled.mean()
    return (1 + scaled + scaled**2 / 3) * np.exp(-scaled)


CORRELATIONS: dict[str, Callable[[mobex.CrossSection], np.ndarray]] = {
    "field": lambda data: np.exp(-kilometres(data) / 300),
    "rough": lambda data: np.exp(-kilometres(data) / 60),
    "smooth": _smooth,
    "states": _by_state,
    "borders": _by_borders,
}


class Plan(NamedTuple):
    study: str
    year: int
    exposures: str
    covariates: str  # they act along `lines`, or as boosted `trees` fit the real outcome
    errors: str
    away_factor: float = 1

    def __str__(self) -> str:
        away = f", away x{self.away_factor:g}" if self.away_factor != 1 else ""
        return f"{self.study} {self.year}, {self.exposures}, {self.covariates}, {self.errors}{away}"


PLANS = [
    Plan("us-counties", 2014, "pm25", "lines", "field"),
    Plan("us-counties", 2014, "pm25", "lines", "field", 3),
    Plan("us-counties", 2014, "mixture", "trees", "field"),
    Plan("us-counties", 2014, "mixture", "lines", "states", 3),
    Plan("us-counties", 2011, "pm25", "trees", "smooth"),
    Plan("us-counties", 2012, "mixture", "lines", "rough", 3),
    Plan("us-counties", 2015, "pm25", "lines", "borders"),
    Plan("us-cvd", 1995, "pm25", "lines", "states"),
    Plan("us-cvd", 2003, "pm25", "trees", "field", 3),
    Plan("us-cvd", 2010, "pm25", "lines", "smooth"),
    Plan("demo", 2011, "pm25", "trees", "states"),
    Plan("demo", 2013, "mixture", "lines", "rough", 3),
    Plan("demo", 2012, "mixture", "trees", "field"),
    Plan("demo", 2013, "pm25", "trees", "rough", 3),
    Plan("us-counties", 2013, "pm25", "trees", "states"),
]


class Planted:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.data = plan, study(plan.study).cross_section(plan.year, plan.exposures)
        data = self.data
        home, away = (
            ((values - data.home.mean()) / data.home.std()).mean(axis=1)
            for values in (data.home, data.away)
        )
        time_away = plan.away_factor * (1 - data.time_at_home)
        self.dose = (data.time_at_home * home + time_away * away).to_numpy()
        self.truth = EFFECT * SHIFT * (data.time_at_home + time_away).mean()
        # The study of cardiovascular deaths counts people of all ages.
        people = data.population.to_numpy() * (0.13 if plan.study == "us-cvd" else 1)
        noise = np.diag(0.03 + 450 / people)
        self.root = np.linalg.cholesky(FIELD_SD**2 * CORRELATIONS[plan.errors](data) + noise)

    @cached_property
    def of_covariates(self) -> np.ndarray:
        """As they explain the real outcome, once that has an SD of 0.7."""
        data, columns = self.data, self.data.covariate_matrix().to_numpy()
        outcome = (0.7 * data.outcome / data.outcome.std()).to_numpy()
        if self.plan.covariates == "lines":
            columns = np.column_stack([np.ones(len(data)), columns / columns.std(axis=0)])
            return columns @ np.linalg.lstsq(columns, outcome)[0]
        import xgboost

        options = {"max_depth": 3, "eta": 0.05, "min_child_weight": 20, "nthread": 1}
        return xgboost.train(options, xgboost.DMatrix(columns, outcome), 150).inplace_predict(
            columns
        )

    def least_error(self) -> float:
        """Over the truth, for one who knows the covariates' part, the curve and the covariance."""
        columns = np.column_stack([self.dose, np.ones(len(self.dose))])
        precision = columns.T @ cho_solve((self.root, True), columns)
        return float(np.sqrt(np.linalg.inv(precision)[0, 0]) / EFFECT)

    def data_set(self, number: int) -> mobex.CrossSection:
        rng = np.random.default_rng([zlib.crc32(str(self.plan).encode()), number])
        errors = self.root @ rng.standard_normal(len(self.dose))
        return self.data.replace(outcome=self.of_covariates + EFFECT * self.dose + errors)

    def trials(self, data_sets: dict[str, int]) -> list[str]:
        effects: dict[str, list[mobex.Effect]] = {name: [] for name in data_sets}
        for number in range(max(data_sets.values())):
            data = self.data_set(number)
            for name in (name for name, count in data_sets.items() if number < count):
                fit = mobex.fit(data, name, **OPTIONS.get(name, {}))
                effects[name].append(fit.effect(mobex.Shift(sd=SHIFT)))
        return [summary(own, self.truth) for own in effects.values()]


def summary(effects: list[mobex.Effect], truth: float) -> str:
    """Coverage; the mean reported SD over the RMSE; and the RMSE over the truth."""
    covered = np.mean([effect.lower <= truth <= effect.upper for effect in effects])
    error = np.sqrt(np.mean([(effect.estimate - truth) ** 2 for effect in effects]))
    width = np.mean([effect.sd for effect in effects]) / error
    return f"{covered:.3f}, {width:.2f}, {error / truth:.2f}"


def compare(plans: list[Plan] = PLANS, data_sets: dict[str, int] = DATA_SETS) -> None:
    headers = [f"`{name}`, {count} sets" for name, count in data_sets.items()]
    print(f"\n| Design | {' | '.join(headers)} | Least RMSE |\n{'|---' * (len(headers) + 2)}|")
    for plan in plans:
        planted = Planted(plan)
        cells = planted.trials(data_sets)
        print(f"| {plan} | {' | '.join(cells)} | {planted.least_error():.2f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", nargs="*", type=int, help=f"from 0 to {len(PLANS) - 1}")
    parser.add_argument("--sets", nargs="+", metavar="ESTIMATOR=N", default=[])
    given = parser.parse_args()
    counts = {name: int(count) for name, count in (pair.split("=") for pair in given.sets)}
    compare([PLANS[number] for number in given.designs] or PLANS, counts or DATA_SETS)
