"""The long-run comparison, with an effect planted in SIMULATED deaths on us-cvd's real 20 years.

The outcome has a confounder that does not change, a decline that all share, and trends that
neighbours share. Their size and correlation are those of the real counties' own.
"""

import dataclasses
import sys

import numpy as np
from scipy.linalg import cho_solve

import mobex
from mobex.analyses import usual_model
from mobex.estimators.protocols import Weighted
from planted import summary
from real_maps import kilometres, study

# On the log of the rate, for 1 µg/m³; the trends' SD is for a year.
EFFECT, TREND_SD, DATA_SETS = 0.03, 0.0065, 200
PER_UNIT = mobex.Slope(per={"pm25": 1})


class PlantedYears:
    def __init__(self) -> None:
        self.sections = study("us-cvd").panel().sections
        first, self.times = self.sections[0], np.arange(len(self.sections)) - 9.5
        self.doses = np.array(
            [
                data.time_at_home * data.home["pm25"] + (1 - data.time_at_home) * data.away["pm25"]
                for data in self.sections
            ]
        )
        distance = kilometres(first)
        correlation = 0.2 * np.exp(-distance / 80) + 0.25 * np.exp(-distance / 600)
        np.fill_diagonal(correlation, 1)
        self.trends = TREND_SD**2 * correlation
        self.root = np.linalg.cholesky(self.trends)
        self.people = first.population.to_numpy()

    def data_set(self, number: int) -> mobex.Panel:
        rng, size = np.random.default_rng([14, number]), len(self.people)
        means = self.doses.mean(axis=0)
        lasting = 0.1 * (means - means.mean()) / means.std() + 0.1 * rng.normal(size=size)
        trends = self.root @ rng.normal(size=size) - 0.025
        logs = EFFECT * (self.doses - means.mean()) + lasting + np.outer(self.times, trends)
        deaths = rng.poisson(self.people * 330e-5 * np.exp(logs))
        return mobex.Panel.of(
            [
                dataclasses.replace(data.replace(outcome=1e5 * own / self.people), events_per=1e5)
                for data, own in zip(self.sections, deaths, strict=True)
            ]
        )

    def least_error(self) -> float:
        """Over the truth, for least squares on the trends with their true covariance."""
        span = self.times @ self.times
        covariance = self.trends + np.diag(1 / (self.people * 330e-5 * span))
        columns = np.column_stack([self.times @ self.doses / span, np.ones(len(self.people))])
        precision = columns.T @ cho_solve((np.linalg.cholesky(covariance), True), columns)
        return float(np.sqrt(np.linalg.inv(precision)[0, 0]) / EFFECT)


def compare(data_sets: int = DATA_SETS) -> None:
    planted, found = PlantedYears(), dict[str, list[mobex.Effect]]()
    for number in range(data_sets):
        panel = planted.data_set(number)
        ratio = mobex.fit(panel, "basis", comparison="long_run").rate_ratio(PER_UNIT)
        found.setdefault("mobex, `long_run`", []).append(ratio.mapped(np.log))
        usual = usual_model.fit(panel)
        for name, clusters in usual.clusters.items():
            sd = np.sqrt(usual.fitted.clustered(clusters)[0])
            estimate = Weighted(usual.fitted.slopes[0], sd, clusters.max())
            own = found.setdefault(f"Area and year effects, clustered by {name}", [])
            own.append(mobex.Effect.from_influence(estimate, len(panel)))
    print(f"\n| Model | {data_sets} sets |\n|---|---|")
    for name, effects in found.items():
        print(f"| {name} | {summary(effects, EFFECT)} |")
    print(f"| Least RMSE | {planted.least_error():.2f} |", flush=True)


if __name__ == "__main__":
    compare(*map(int, sys.argv[1:]))
