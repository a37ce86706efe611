"""Small simulated data sets with a known truth, written without the library's own mapping."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from cachetools import cached
from scipy.ndimage import gaussian_filter

import mobex
from mobex.core.join_report import JoinReport
from mobex.core.mobility import Network
from mobex.inputs.neighbours import ListedNeighbours

EXPOSURES = ["a", "b"]
COVARIATES = ["x1", "x2"]
DESTINATIONS = 6


@dataclass
class World:
    table: pd.DataFrame
    flows: pd.DataFrame
    at_home: np.ndarray
    visited: np.ndarray
    shares: np.ndarray
    curve: float
    away_factor: float  # how much more harmful the air is away from home
    neighbours: pd.DataFrame | None = None
    spatial_effect: np.ndarray | None = None

    def mean(self, home, away=None):
        """The part of the outcome that pollution causes."""
        away = self.away(home) if away is None else away
        return self.at_home * self.harm(home) + (1 - self.at_home) * self.away_factor * self.harm(
            away
        )

    def harm(self, exposure):
        a, b = exposure.T
        return 0.5 * a + 0.3 * b + self.curve * np.tanh(a - 1)

    def away(self, home):
        return np.einsum("ij,ijk->ik", self.shares, home[self.visited])

    def truth(self, sd):
        home = self.table[EXPOSURES].to_numpy()
        return (self.mean(home + sd * home.std(axis=0, ddof=1)) - self.mean(home)).mean()

    def data(self, **overrides):
        roles = {"unit": "id", "outcome": "y", "exposures": EXPOSURES, "covariates": COVARIATES}
        return mobex.CrossSection.from_frames(
            self.table,
            self.flows,
            **(roles | {"population": "people", "neighbours": self.neighbours} | overrides),
        )

    def quick_data(self, population="people", region=None, outcome="y", exposures=EXPOSURES):
        """`data` without the readers, which would take most of a simulation's time."""
        table = self.table.set_index("id")
        units, home, network = table.index, table[exposures], Network.from_flows(self.flows)
        mapping = network.mapping(units, units)
        return mobex.CrossSection(
            outcome=table[outcome],
            home=home,
            away=pd.DataFrame(mapping(home.to_numpy()), units, exposures),
            time_at_home=network.time_at_home,
            covariates=table[COVARIATES],
            population=table.get(population),
            region=table[region].astype(str) if region else None,
            places=home,
            mapping=mapping,
            join=JoinReport(units),
            files=dict.fromkeys(table, "table"),
            name="+".join(exposures),
            year=None,
            neighbours=None if self.neighbours is None else _listed(self.neighbours, units),
        )


@cached({}, key=lambda pairs, units: tuple(pairs.to_numpy().ravel()))
def _listed(pairs, units):
    return ListedNeighbours(pairs, units)


def make_world(seed, n=400, skewed=False, curve=0.0, unequal=True, away_factor=1.5):
    """Areas on a ring, with confounded exposures, who travel to areas nearby."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 2))
    smooth = np.convolve(rng.normal(size=n + 29), np.ones(30) / np.sqrt(30), "valid")
    latent = 0.7 * smooth[:, None] + 0.4 * x[:, :1] + 0.55 * rng.normal(size=(n, 2))
    home = np.exp(0.8 * latent) if skewed else latent + 1
    steps = rng.integers(1, 8, (n, DESTINATIONS)) * rng.choice([-1, 1], (n, DESTINATIONS))
    return _populate(rng, home, x, (np.arange(n)[:, None] + steps) % n, curve, unequal, away_factor)


def lattice_edges(side):
    cells = np.arange(side * side).reshape(side, side)
    ends = [(cells[:, :-1], cells[:, 1:]), (cells[:-1], cells[1:])]
    return np.vstack([np.column_stack([one.ravel(), other.ravel()]) for one, other in ends])


def make_spatial_world(seed, reach=3.0, strength=0.8, side=30, away_factor=1.5):
    """A lattice cut into three components and some islands, with smooth exposures and errors.

    The errors are Gaussian-blurred noise of width `reach`, and so not from the ICAR model.
    """
    rng, n = np.random.default_rng(seed), side * side

    def field(width):
        values = gaussian_filter(rng.normal(size=(side, side)), width).ravel()
        return (values - values.mean()) / values.std()

    x = rng.normal(size=(n, 2))
    own = np.column_stack([field(2), field(2)])
    home = 1 + 0.7 * field(4)[:, None] + 0.5 * own + 0.3 * x[:, :1] + 0.3 * rng.normal(size=(n, 2))
    row, column = np.divmod(np.arange(n), side)
    near = [(at[:, None] + rng.choice([-2, -1, 1, 2], (n, DESTINATIONS))) for at in (row, column)]
    near = [
        np.where((to < 0) | (to >= side), 2 * at[:, None] - to, to)
        for at, to in zip((row, column), near, strict=True)
    ]
    world = _populate(rng, home, x, near[0] * side + near[1], 0.5, True, away_factor)
    world.spatial_effect = strength * field(reach)
    world.table["y"] += world.spatial_effect

    part = np.where(row < 8, 1 + (column < 10), 0)
    part[37::97] = 3 + np.arange(len(part[37::97]))
    edges = lattice_edges(side)
    world.neighbours = pd.DataFrame(
        world.table["id"].to_numpy()[edges[part[edges[:, 0]] == part[edges[:, 1]]]]
    )
    return world


def _populate(rng, home, x, visited, curve, unequal, away_factor):
    n = len(home)
    shares, at_home = rng.dirichlet(np.ones(DESTINATIONS), n), rng.beta(30, 10, n)
    people = np.exp(rng.normal(6, 1.2, n))
    ids = np.array([f"{i:05d}" for i in range(n)])
    flows = pd.DataFrame(
        {
            "origin": np.repeat(ids, DESTINATIONS + 1),
            "destination": ids[np.column_stack([np.arange(n), visited])].ravel(),
            "weight": np.column_stack([at_home, (1 - at_home)[:, None] * shares]).ravel(),
        }
    )
    table = pd.DataFrame(np.column_stack([home, x]), columns=EXPOSURES + COVARIATES)
    world = World(
        table.assign(id=ids, people=people), flows, at_home, visited, shares, curve, away_factor
    )
    noise = np.sqrt(0.2 + 200 / people) if unequal else 1.0
    world.table["y"] = 20 + world.mean(home) + x @ [0.8, -0.4] + noise * rng.normal(size=n)
    return world
