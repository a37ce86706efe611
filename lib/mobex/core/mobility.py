"""From origin-destination flows to time at home (tau) and exposure away (G); section 2.2."""

import dataclasses
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import sparse


@dataclass(frozen=True)
class ExposureMapping:
    """G = alpha W, for the units under study and the places whose exposure is known."""

    alpha: sparse.csr_array  # (units, places); each row sums to one
    unknown_share: np.ndarray  # (units,): the share of travel that goes to other places
    # Whether the flows hold no place beyond the study's own, and so cannot show what leaves them.
    is_closed: bool = False

    def of_rows(self, rows: np.ndarray) -> ExposureMapping:
        return ExposureMapping(self.alpha[rows], self.unknown_share[rows], self.is_closed)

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
    outflow: pd.Series  # each origin's total weight
    # The last mapping, after its units and places. A study's years often share all three.
    _latest: list[tuple[pd.Index, pd.Index, ExposureMapping]] = field(
        default_factory=list, init=False, repr=False, compare=False
    )

    @classmethod
    def from_flows(cls, flows: pd.DataFrame) -> Network:
        """From `origin`, `destination` and `weight` (time) columns; repeated pairs add up."""
        codes, places = pd.factorize(pd.concat([flows["origin"], flows["destination"]]), sort=True)
        origin, destination = np.split(codes, 2)
        shape = (len(places), len(places))
        matrix = sparse.csr_array((flows["weight"].to_numpy(float), (origin, destination)), shape)
        return cls.from_matrix(places, matrix)

    @classmethod
    def from_matrix(cls, places: pd.Index, time: sparse.csr_array) -> Network:
        """From the time that residents of each place (a row) spend in each place (a column)."""
        stays = time.diagonal()
        travel = time - sparse.diags_array(stays, format="csr")
        leaving = travel.sum(axis=1)
        travel.data /= np.repeat(leaving, np.diff(travel.indptr))
        known = stays + leaving > 0
        at_home = 1 - leaving[known] / (stays + leaving)[known]
        never_home = places[known & (stays == 0)]
        time_at_home = pd.Series(at_home, places[known], name="time_at_home")
        outflow = pd.Series((stays + leaving)[known], places[known])
        return cls(places, time_at_home, never_home, travel, outflow)

    def with_time_away(self, time_away: float) -> Network:
        """For weights that count people, who spend this share of their time at the destination."""
        return dataclasses.replace(self, time_at_home=1 - (1 - self.time_at_home) * time_away)

    def mapping(self, units: pd.Index, places: pd.Index) -> ExposureMapping:
        """The mapping for `units`, given exposure at `places`, which include the units.

        Shares are renormalised over those places. A unit whose residents reach none of them
        maps to itself, so that G = W and dG = dW.
        """
        for its_units, its_places, mapping in self._latest:
            if units.equals(its_units) and places.equals(its_places):
                return mapping
        self._latest[:] = [(units, places, mapping := self._mapping(units, places))]
        return mapping

    def _mapping(self, units: pd.Index, places: pd.Index) -> ExposureMapping:
        column = places.get_indexer(self.places)
        trips = self.travel[self.places.get_indexer(units)]
        reached, unknown = trips @ (column >= 0), trips @ (column < 0)
        # Both lists of places are sorted, so the columns stay in order.
        known = trips[:, np.flatnonzero(column >= 0)] if unknown.any() else trips
        position = column[column >= 0] if unknown.any() else column
        shape, shares = (len(units), len(places)), np.repeat(reached, np.diff(known.indptr))
        alpha = sparse.csr_array(
            (known.data / shares, position[known.indices], known.indptr), shape
        )
        stay = np.flatnonzero(reached == 0)
        own = sparse.csr_array((np.ones(len(stay)), (stay, places.get_indexer(units[stay]))), shape)
        return ExposureMapping(alpha + own, unknown)
