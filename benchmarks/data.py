"""Simulated data for the benchmarks, of any size."""

import json
import math
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter

import mobex

ROOT = Path(__file__).parents[1]
COVARIATES = [f"x{j}" for j in range(16)]


def _frames(
    units: int, seed: int, spatial: bool, count: int, rough: bool
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The table, the flows and the pairs of neighbours.

    The units fill a lattice. With `spatial`, each has six neighbours and errors like theirs. A
    `rough` outcome has steps and interactions, which need deeper trees.
    """
    rng, side = np.random.default_rng(seed), math.isqrt(units - 1) + 1

    def field(width: float) -> np.ndarray:
        values = gaussian_filter(rng.normal(size=(side, side)), width).ravel()[:units]
        return values / values.std()

    x = rng.normal(size=(units, 16))
    home = field(6)[:, None] + 0.3 * x[:, :1] + 0.3 * rng.normal(size=(units, count))
    people, at_home = rng.lognormal(6.5, 1, units), rng.beta(30, 10, units)
    visited = (np.arange(units)[:, None] + np.arange(11)) % units
    hours = np.column_stack([at_home, (1 - at_home)[:, None] * rng.dirichlet(np.ones(10), units)])
    dose = np.einsum("ij,ijk->i", hours, home[visited])
    noise = np.sqrt(0.3 + 300 / people) * rng.normal(size=units) + 0.3 * spatial * field(3)
    y = 0.06 * dose + 0.2 * x[:, :6].sum(axis=1) + 0.3 * np.sin(2 * x[:, 7]) + noise
    y += rough * (np.sign(np.sin(3 * x[:, 8])) * (x[:, 9] > 0) + np.sign(x[:, 10] * x[:, 11]))

    table = pd.DataFrame(np.hstack([home, x]), columns=_exposures(count) + COVARIATES)
    north, east = np.divmod(np.arange(units), side)
    table = table.assign(id=np.arange(units), y=y, people=people, north=north, east=east)
    flows = {"origin": visited[:, 0].repeat(11), "destination": visited.ravel()}
    pairs = [(i, i + step) for i in range(units) for step in (1, side, side + 1) if (i + 1) % side]
    return table, pd.DataFrame(flows | {"weight": hours.ravel()}), pd.DataFrame(pairs)


def _points(table: pd.DataFrame) -> geopandas.GeoSeries:
    points = geopandas.points_from_xy(1e4 * table["east"], 1e4 * table["north"])
    return geopandas.GeoSeries(points, table["id"].to_numpy(), crs="EPSG:5070")


def _exposures(count: int) -> list[str]:
    return [f"w{j}" for j in range(count)]


def simulated(
    units: int,
    seed: int,
    spatial: bool = False,
    count: int = 5,
    rough: bool = False,
    mapped: bool = False,
) -> mobex.CrossSection:
    """Five exposures by default, and 16 covariates: with G and tau, the paper's 27 predictors.

    `spatial` data come with a list of neighbours or, if `mapped`, with points.
    """
    table, flows, pairs = _frames(units, seed, spatial, count, rough)
    return mobex.CrossSection.from_frames(
        table,
        flows,
        unit="id",
        outcome="y",
        exposures=_exposures(count),
        covariates=COVARIATES,
        population="people",
        neighbours=pairs if spatial and not mapped else None,
        geometry=_points(table) if mapped else None,
    )


def panel_frames(units: int, years: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table and the flows of such data over the years, with counts of deaths and a map."""
    rng, (base, flows, _) = np.random.default_rng(7), _frames(units, 7, True, 5, False)
    columns, tables = [*_exposures(5), *COVARIATES], []
    trends = 0.02 * rng.normal(size=(units, len(columns)))
    for year in range(years):
        values = base[columns] + year * trends + 0.1 * rng.normal(size=trends.shape)
        rates = 0.05 * np.exp(0.1 * base["y"] + 0.02 * values["w0"] - 0.02 * year)
        deaths = rng.poisson(rates * base["people"])
        tables.append(base.assign(**values, year=2000 + year, deaths=deaths))
    table = pd.concat(tables, ignore_index=True)
    region = table["id"] * 48 // units
    return table.assign(y=100 * table["deaths"] / table["people"], region=region), flows


def roles(table: pd.DataFrame) -> dict[str, object]:
    """For from_frames, with a point on the map for each area."""
    return {
        "unit": "id",
        "outcome": "y",
        "exposures": _exposures(5),
        "covariates": COVARIATES,
        "population": "people",
        "region": "region",
        "per": 100,
        "geometry": _points(table.drop_duplicates("id")),
    }


def study_files(folder: Path, units: int) -> Path:
    """Such data as CSV files, with points for a map, and a study file for `basis`."""
    table, flows, _ = _frames(units, seed=6, spatial=False, count=5, rough=False)
    table = table.assign(
        region=table["id"] * 40 // units, east=1000 * table["east"], north=1000 * table["north"]
    )
    table.to_csv(folder / "areas.csv", index=False, float_format="%.6g")
    flows.to_csv(folder / "flows.csv", index=False, float_format="%.6g")
    areas, columns = str(folder / "areas.csv"), {"unit": "id", "outcome": "y", "region": "region"}
    settings = {
        "name": "simulated lattice",
        "tables": [areas],
        "columns": columns | {"population": "people", "covariates": COVARIATES},
        "exposures": {"mixture": _exposures(5)},
        "flows": {"file": str(folder / "flows.csv"), "measures": "time"},
        "geometry": {"file": areas, "x": "east", "y": "north", "crs": "EPSG:5070"},
        "estimators": ["basis"],
        "spatial": False,
        "subgroups": ["x0"],
        "policies": {"cap": {"cap": {"w0": 1.5}}},
    }
    (folder / "lattice.yml").write_text(json.dumps(settings))
    return folder / "lattice.yml"


def one_year(folder: Path, units: int) -> Path:
    """paper.yml with default settings in place of the paper's, for one year."""
    text = (ROOT / "params" / "paper.yml").read_text().partition("spatial: false")[0]
    text = text.replace("units: 30448, years: 2000-2016", f"units: {units}, years: 2014-2016")
    path = folder / f"{units}.yml"
    path.write_text(f"{text}years: 2015\nsubgroups: [pct_dual]\n")
    return path
