"""Adding up flows, in memory that grows with the distinct pairs and not with the rows."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from mobex.base.ids import Spellings, among, positions, unpadded
from mobex.inputs.crosswalks import Crosswalk
from mobex.inputs.limits import require_within

PENDING_ROWS = 4_000_000


class End(NamedTuple):
    """The origins or the destinations of some rows: `ids[codes]`."""

    codes: np.ndarray
    ids: pd.Series

    def rows(self, chosen: np.ndarray) -> End:
        return End(self.codes[chosen], self.ids)


class Trips(NamedTuple):
    """Some rows of flows."""

    origin: End
    destination: End
    weight: np.ndarray

    def rows(self, chosen: np.ndarray) -> Trips:
        return Trips(self.origin.rows(chosen), self.destination.rows(chosen), self.weight[chosen])

    def staying_home(self, codes: list[str]) -> Trips:
        """With the origin in place of the destinations that mean "at home"."""
        origin, destination = self.origin, self.destination
        is_home = among(unpadded(destination.ids), unpadded(pd.Series(codes, dtype="str")))
        ids = pd.concat([origin.ids, destination.ids[~is_home]], ignore_index=True)
        away = len(origin.ids) + np.cumsum(~is_home) - 1
        ends = np.where(is_home[destination.codes], origin.codes, away[destination.codes])
        return self._replace(destination=End(ends, ids))

    def through(self, crosswalk: Crosswalk) -> list[Trips]:
        """Between the new areas. Whoever stays in an area that is split stays in their part."""
        ids = pd.Index(self.origin.ids).unique()
        stays = (
            ids.get_indexer(self.origin.ids)[self.origin.codes]
            == ids.get_indexer(self.destination.ids)[self.destination.codes]
        )
        rows, origin, share = _spread(self.origin, crosswalk)
        weight, stays = self.weight[rows] * share, stays[rows]
        home = Trips(origin, origin, weight).rows(stays)
        away = Trips(origin, self.destination.rows(rows), weight).rows(~stays)
        rows, destination, share = _spread(away.destination, crosswalk)
        return [home, Trips(away.origin.rows(rows), destination, away.weight[rows] * share)]


def _spread(end: End, crosswalk: Crosswalk) -> tuple[np.ndarray, End, np.ndarray]:
    """For each link of each row: that row, where the link leads, and its share."""
    links = crosswalk(end.ids)
    shape = (len(end.ids), len(links))
    by_id = sparse.csr_array((links["share"], (links["position"], links.index)), shape)
    by_row = by_id[end.codes].tocoo()
    return by_row.row, End(by_row.col, links["to"]), by_row.data


class Pairs(NamedTuple):
    """The total weight from each place (a row) to each place (a column)."""

    places: pd.Index  # sorted
    matrix: sparse.csr_array

    def among(self, places: pd.Index, names: pd.Series | None = None) -> Pairs:
        """Laid out for other places, which include these, or the new `names` of these."""
        if names is None and places.equals(self.places):
            return self
        position = positions(self.places if names is None else names, places)
        flows, shape = self.matrix.tocoo(), (len(places), len(places))
        ends = (position[flows.row], position[flows.col])
        return Pairs(places, sparse.csr_array((flows.data, ends), shape))

    def renamed(self, names: pd.Series) -> Pairs:
        """Places that get the same name become one."""
        if self.places.equals(pd.Index(names)):
            return self
        return self.among(pd.Index(names.unique()).sort_values(), names)


class Totals:
    def __init__(self, source: str) -> None:
        self.source, self._pending = source, list[Trips]()
        self._pairs = Pairs(pd.Index([], dtype="str"), sparse.csr_array((0, 0)))

        # The ids at each end of the current file: every column may spell them in its own way.
        self._file, self._spellings, self._seen = 0, Spellings(), [pd.Series(dtype="str")] * 2

    def add(self, trips: Trips, file: int = 0) -> None:
        if file != self._file:
            self._spellings.add(*self._seen)
            self._file, self._seen = file, [pd.Series(dtype="str")] * 2
        ends = zip(self._seen, (trips.origin, trips.destination), strict=True)
        self._seen = [pd.concat([seen, end.ids]).drop_duplicates() for seen, end in ends]
        self._pending.append(trips)
        if sum(len(trips.weight) for trips in self._pending) >= PENDING_ROWS:
            self._fold()

    def pairs(self) -> Pairs:
        """Everything that was added."""
        if self._pending:
            self._fold()
        self._spellings.add(*self._seen)
        return self._pairs.renamed(self._spellings(self._pairs.places.to_series()))

    def _fold(self) -> None:
        origins, destinations, weights = zip(*self._pending, strict=True)
        seen = pd.concat([self._pairs.places.to_series(), *(e.ids for e in origins + destinations)])
        places = pd.Index(seen.unique()).sort_values()
        rows, columns = (
            np.concatenate([positions(ids, places)[codes] for codes, ids in ends])
            for ends in (origins, destinations)
        )
        shape, self._pending = (len(places), len(places)), []
        matrix = sparse.csr_array((np.concatenate(weights), (rows, columns)), shape)
        self._pairs = Pairs(places, self._pairs.among(places).matrix + matrix)
        require_within("distinct pairs of places", self._pairs.matrix.nnz, self.source)
