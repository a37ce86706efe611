"""The demo's map and travel: real ZIP locations, with simulated shapes, populations and flows.

The locations come from the `zipcodes` package, which takes them from GeoNames (CC BY 4.0).
"""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import zipcodes
from scipy.spatial import KDTree
from scipy.special import expit

from mobex.base.errors import InputError

NORTH_EAST = ["CT", "MA", "ME", "NH", "NY", "RI", "VT"]
NOT_CONTIGUOUS = ["AK", "HI", "PR", "VI", "GU", "AS", "MP", "PW", "FM", "MH", "AA", "AE", "AP"]
EQUAL_AREA = "EPSG:5070"
DESTINATIONS = 40


def standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=0)) / values.std(axis=0)


def _choose_zips(rng: np.random.Generator, units: int) -> gpd.GeoDataFrame:
    """A sample from the north-east if it has enough ZIPs, or else from the contiguous states."""
    zips = pd.DataFrame(zipcodes.list_all()).astype({"lat": float, "long": float})
    usable = zips["active"] & ~zips["state"].isin(NOT_CONTIGUOUS) & zips["lat"].between(24, 50)
    zips = zips[usable].assign(special=lambda zips: zips["zip_code_type"] != "STANDARD")
    zips = zips.sort_values(["special", "zip_code"]).drop_duplicates(["lat", "long"])
    if units > len(zips):
        raise InputError(f"`simulate.units` is {units:,}; there are {len(zips):,} ZIP locations.")
    north_east = zips[zips["state"].isin(NORTH_EAST) & ~zips["special"]]
    pool = north_east if units <= len(north_east) else zips
    shuffled = pool.sample(frac=1, random_state=rng).sort_values("special", kind="stable")
    chosen = shuffled.head(units).sort_values("zip_code", ignore_index=True)
    points = gpd.points_from_xy(chosen["long"], chosen["lat"], crs="EPSG:4326")
    labels = {"zip": chosen["zip_code"], "state": chosen["state"], "town": chosen["city"]}
    return gpd.GeoDataFrame(labels, geometry=points).to_crs(EQUAL_AREA)


class Geography:
    def __init__(self, rng: np.random.Generator, units: int) -> None:
        self.rng, self.zips = rng, _choose_zips(rng, units)
        self.km = self.zips.get_coordinates().to_numpy() / 1000
        self.distance, self.nearest = KDTree(self.km).query(self.km, 2 * DESTINATIONS + 1)
        self.spacing = self.distance[:, 1:7].mean(axis=1)
        # ZIPs crowd together in cities.
        self.urban = standard(-np.log(self.spacing + 1))
        log_population = 6.6 + 0.7 * self.urban + 0.8 * rng.normal(size=units)
        self.population = np.exp(log_population).clip(40, 20_000)

    def field(self, range_km: float, waves: int = 150) -> np.ndarray:
        """A smooth random surface with mean 0 and SD 1 over the ZIPs."""
        frequencies = self.rng.normal(size=(2, waves)) / range_km
        phases = self.rng.uniform(0, 2 * np.pi, waves)
        return standard(
            np.cos((self.km @ frequencies + phases).astype(np.float32)).sum(axis=1, dtype=float)
        )

    def smoothed(self, values: np.ndarray, neighbours: int = 30) -> np.ndarray:
        return values[self.nearest[:, :neighbours]].mean(axis=1)

    def noise(self) -> np.ndarray:
        return self.rng.normal(size=len(self.km))

    def shapes(self) -> gpd.GeoDataFrame:
        """The land nearest to each ZIP, cut off at a distance so that it does not fill the sea."""
        points = self.zips.geometry.to_numpy()
        reach = shapely.buffer(points, 1100 * self.spacing, quad_segs=3)
        frame = shapely.envelope(shapely.geometrycollections(reach))
        cells = shapely.voronoi_polygons(shapely.multipoints(points), extend_to=frame, ordered=True)
        cut = shapely.intersection(shapely.get_parts(cells), reach)
        return gpd.GeoDataFrame(self.zips[["zip", "town"]], geometry=cut, crs=EQUAL_AREA)

    def flows(self) -> pd.DataFrame:
        """Hours by origin and destination: people go to near and large places."""
        units = len(self.km)
        at_home = expit(1.33 - 0.12 * self.urban + 0.2 * self.field(150) + 0.3 * self.noise())
        candidates, distance = self.nearest[:, 1:], self.distance[:, 1:]
        pull = self.population[candidates] / (distance + 2) ** 1.5
        pull *= self.rng.lognormal(sigma=0.5, size=pull.shape)
        strongest = np.argsort(-pull, axis=1)[:, :DESTINATIONS]
        pull = np.take_along_axis(pull, strongest, axis=1)
        away = (1 - at_home)[:, None] * pull / pull.sum(axis=1, keepdims=True)
        hours = np.column_stack([at_home, away]) * 100 * self.population[:, None]
        visited = np.column_stack([np.arange(units), np.take_along_axis(candidates, strongest, 1)])
        ids = self.zips["zip"].array
        origin = np.repeat(np.arange(units), DESTINATIONS + 1)
        flows = {"origin": ids[origin], "destination": ids[visited.ravel()]}
        return pd.DataFrame(flows | {"hours": np.ceil(hours).astype(int).ravel()})
