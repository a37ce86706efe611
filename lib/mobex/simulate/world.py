"""A simulated Medicare-like study. Poverty, cities and heat drive both pollution and deaths."""

from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
from scipy.special import expit

from mobex.core.mobility import Network
from mobex.inputs.schema import Simulation
from mobex.simulate.geography import Geography, standard
from mobex.simulate.response import COMPONENTS, TOTAL, excess_deaths

BASE_YEAR = 2010
# Per year, on the log scale, in the order of COMPONENTS.
POLLUTION_TRENDS = np.array([-0.02, -0.04, -0.025, -0.015, -0.05])
# Deaths per 100 for one SD of each covariate.
RISKS = {
    "mean_age": 0.40,
    "pct_female": -0.05,
    "pct_dual": 0.25,
    "pct_white": 0.04,
    "mean_bmi": 0.04,
    "pct_smokers": 0.12,
    "median_income": -0.08,
    "pct_poverty": 0.08,
    "pct_no_highschool": 0.05,
    "log_density": 0.10,
    "summer_temperature": 0.08,
    "winter_humidity": 0.02,
}


class World(NamedTuple):
    mortality: pd.DataFrame
    exposures: pd.DataFrame
    covariates: pd.DataFrame
    flows: pd.DataFrame
    geometry: gpd.GeoDataFrame


def simulate_world(simulation: Simulation, lag: int) -> World:
    """Deaths in `simulation.years`, caused by the exposure of `lag` years before."""
    rng = np.random.default_rng(simulation.seed)
    land = Geography(rng, simulation.units)
    ids, flows = pd.Index(land.zips["zip"]), land.flows()
    network = Network.from_flows(flows.rename(columns={"hours": "weight"}))
    mapping, at_home = network.mapping(ids, ids), network.time_at_home[ids].to_numpy()

    poor = standard(0.6 * land.field(60) + 0.8 * land.noise())
    south = standard(-land.km[:, 1])
    usual = _covariates(land, poor, south)
    log_pollution = _log_pollution(land, poor, south)
    exposure_years = sorted({*simulation.years, *(year - lag for year in simulation.years)})
    # Some places clean up faster than others.
    pace = np.column_stack([1 + 0.3 * land.field(40) for _ in COMPONENTS.index])
    exposures = {year: _exposure(land, log_pollution, pace, year) for year in exposure_years}

    # What no covariate measures, and neighbours share.
    frailty = 0.18 * land.field(15)
    covariates, mortality = {}, {}
    for year in sorted(simulation.years):
        covariates[year] = (usual * rng.lognormal(sigma=_wobble(usual), size=usual.shape)).round(2)
        home = exposures[year - lag][COMPONENTS.index].to_numpy()
        rate = 4.8 - 0.04 * (year - BASE_YEAR) + frailty + 0.12 * land.noise()
        rate += ((covariates[year] - usual.mean()) / usual.std())[list(RISKS)] @ pd.Series(RISKS)
        rate += excess_deaths(home, mapping(home), at_home, covariates[year])
        enrolled = np.rint(land.population * 1.02 ** (year - BASE_YEAR)).astype(int)
        deaths = rng.binomial(enrolled, (rate / 100).clip(0, 1))
        mortality[year] = land.zips[["state"]].assign(
            beneficiaries=enrolled, deaths_per_100=100 * deaths / enrolled
        )
        # A negative control: tied to poverty and age, and not to pollution. Its own stream of
        # random numbers leaves everything else as it would be without it.
        injuries = (
            0.9
            + 0.012 * covariates[year]["pct_poverty"]
            + 0.05 * (covariates[year]["mean_age"] - 75)
        )
        counts = np.random.default_rng([simulation.seed, year]).poisson(enrolled * injuries / 100)
        mortality[year]["injuries_per_100"] = 100 * counts / enrolled
    tables = (
        pd.concat({year: frame.set_axis(ids) for year, frame in frames.items()}, names=["year"])
        for frames in (mortality, exposures, covariates)
    )
    return World._make([*(table.reset_index() for table in tables), flows, land.shapes()])


def _wobble(usual: pd.DataFrame) -> np.ndarray:
    """From year to year a covariate moves by a twentieth of its spread, on the log scale."""
    return (0.05 * usual.std() / usual.abs().max()).to_numpy()


def _covariates(land: Geography, poor: np.ndarray, south: np.ndarray) -> pd.DataFrame:
    urban, noise, field = land.urban, land.noise, land.field
    return pd.DataFrame(
        {
            "mean_age": 75.5 + 0.4 * field(80) + noise(),
            "pct_female": 55 + urban + 3 * noise(),
            "pct_dual": 100 * expit(-1.9 + 0.45 * poor + 0.15 * urban + 0.3 * noise()),
            "pct_white": 100 * expit(2.2 - 0.7 * urban - 0.4 * poor + 0.6 * noise()).clip(max=0.97),
            "mean_bmi": 27.5 + 0.4 * poor + 0.5 * field(120) + 0.4 * noise(),
            "pct_smokers": 100 * expit(-0.2 + 0.15 * poor + 0.15 * field(120) + 0.15 * noise()),
            "median_income": 58_000 * np.exp(-0.25 * poor + 0.1 * urban + 0.15 * noise()),
            "median_house_value": 220_000 * np.exp(-0.3 * poor + 0.3 * urban + 0.25 * noise()),
            "pct_poverty": 100 * expit(-2.3 + 0.5 * poor + 0.3 * noise()),
            "pct_no_highschool": 100 * expit(-1.5 + 0.4 * poor + 0.35 * noise()),
            "log_density": 5.5 + 1.6 * urban + 0.5 * noise(),
            "pct_owner_occupied": 100 * expit(1 - 0.5 * urban - 0.3 * poor + 0.4 * noise()),
            "summer_temperature": 27 + 1.5 * south + 0.3 * urban + 0.8 * field(100),
            "winter_temperature": 4 + 2.5 * south + 1.2 * field(100),
            "summer_humidity": 82 + 4 * field(150) + noise(),
            "winter_humidity": 78 - south + 4 * field(150) + noise(),
        }
    )


def _log_pollution(land: Geography, poor: np.ndarray, south: np.ndarray) -> np.ndarray:
    """Carbon comes from cities; the secondary aerosols blow in from far away."""
    regional, local = land.field(110), land.field(30)
    from_cities = np.array([0.16, 0.06, 0.10, 0.10, 0.04])
    from_afar = np.array([0.08, 0.16, 0.14, 0.08, 0.16])
    own = [0.08 * land.field(50) + 0.025 * land.noise() for _ in COMPONENTS.index]
    shared = 0.08 * south + 0.02 * poor + 0.08 * local + 0.02 * land.noise()
    return (
        np.outer(land.smoothed(land.urban), from_cities)
        + np.outer(regional, from_afar)
        + np.column_stack(own)
        + shared[:, None]
    )


def _exposure(
    land: Geography, log_pollution: np.ndarray, pace: np.ndarray, year: int
) -> pd.DataFrame:
    weather = np.column_stack([0.03 * land.field(120) for _ in COMPONENTS.index])
    logs = log_pollution + weather + pace * POLLUTION_TRENDS * (year - BASE_YEAR)
    components = pd.DataFrame(
        COMPONENTS["level"].to_numpy() * np.exp(logs), columns=COMPONENTS.index
    )
    components = components.round(4)
    return components.assign(**{TOTAL: components.sum(axis=1).round(4)})
