"""From origin-destination flows to time at home (tau) and exposure away (G); section 2.2."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from mobex.errors import InputError


@dataclass(frozen=True)
class ExposureMapping:
    """G = alpha W, for the units under study and the places whose exposure is known."""

    alpha: sparse.csr_array  # (units, places); each row sums to one
    unknown_share: np.ndarray  # (units,): the share of travel that goes to other places

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """G from W, or dG from dW; `values` is (places, exposures)."""
        return self.alpha @ values


@dataclass(frozen=True)
class Network:
    """Where the residents of each place spend their time."""

    places: pd.Index  # every origin and destination, sorted
    time_at_home: pd.Series  # tau, for the places whose residents have any flow
    never_home: pd.Index  # those of them without a home-to-home flow
    travel: sparse.csr_array  # (places, places): shares of time away, with an empty diagonal

    @classmethod
    def from_flows(
        cls, flows: pd.DataFrame, time_away: float | None = None, source: str = "flows"
    ) -> "Network":
        """Build from `origin`, `destination` and `weight` columns; repeated pairs add up.

        Weights are time. If they count people instead, `time_away` is the share of a
        traveller's time that is spent at the destination.
        """
        codes, places = pd.factorize(pd.concat([flows["origin"], flows["destination"]]), sort=True)
        origin, destination = np.split(codes, 2)
        weight, size = flows["weight"].to_numpy(float), len(places)
        leaves = (origin != destination) & (weight > 0)
        total, stays = (np.bincount(origin, weight * rows, size) for rows in (True, ~leaves))
        if 2 * (stays > 0).sum() <= (total > 0).sum():
            raise InputError(
                f"{source}: {(stays > 0).sum():,} of {(total > 0).sum():,} origins have a row "
                "whose destination is the origin, so the rest would spend no time at home. Add "
                "each area's home-to-home flow."
            )
        leaving = np.bincount(origin[leaves], weight[leaves], size)
        shares = weight[leaves] / leaving[origin[leaves]]
        travel = sparse.csr_array((shares, (origin[leaves], destination[leaves])), (size, size))
        known = total > 0
        away = leaving[known] / total[known] * (1.0 if time_away is None else time_away)
        return cls(
            places,
            pd.Series(1 - away, places[known], name="time_at_home"),
            places[known & (stays == 0)],
            travel,
        )

    def mapping(self, units: pd.Index, places: pd.Index) -> ExposureMapping:
        """The mapping for `units`, given exposure at `places`, which include the units.

        Shares are renormalised over those places. A unit whose residents reach none of them
        maps to itself, so that G = W and dG = dW.
        """
        trips = self.travel[self.places.get_indexer(units)].tocoo()
        column = places.get_indexer(self.places)[trips.col]
        known = column >= 0
        row, share = trips.row[known], trips.data[known]
        reached = np.bincount(row, share, len(units))
        stay = np.flatnonzero(reached == 0)
        rows = np.concatenate([row, stay])
        columns = np.concatenate([column[known], places.get_indexer(units[stay])])
        shares = np.concatenate([share / reached[row], np.ones(len(stay))])
        return ExposureMapping(
            alpha=sparse.csr_array((shares, (rows, columns)), (len(units), len(places))),
            unknown_share=np.bincount(trips.row[~known], trips.data[~known], len(units)),
        )
