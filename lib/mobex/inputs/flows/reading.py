"""A study's flow files, added up."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from mobex.base.errors import InputError
from mobex.inputs.crosswalks import Crosswalk
from mobex.inputs.file_schema import Flows
from mobex.inputs.files import Folder
from mobex.inputs.flows.layouts import lodes_notes, trips_in
from mobex.inputs.flows.totals import Pairs, Totals
from mobex.inputs.notes import Note
from mobex.inputs.schema import Columns


class FlowData(NamedTuple):
    by_year: dict[int | None, Pairs]  # under None, if one set serves every year
    notes: list[Note]

    @classmethod
    def of(cls, totals: dict[int | None, Totals], notes: Sequence[Note] = ()) -> FlowData:
        by_year = {year if len(totals) > 1 else None: own.pairs() for year, own in totals.items()}
        return cls(by_year, list(notes))

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {"notes": np.array(self.notes, str)}
        for year, (places, matrix) in self.by_year.items():
            parts = {"places": places.to_numpy(str), "data": matrix.data}
            parts |= {"indices": matrix.indices, "indptr": matrix.indptr}
            arrays |= {f"{name} {year or ''}": array for name, array in parts.items()}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> FlowData:
        by_year = {}
        for year in (key.removeprefix("places ") for key in arrays if key.startswith("places ")):
            places = pd.Index(arrays[f"places {year}"], dtype="str")
            parts = tuple(arrays[f"{name} {year}"] for name in ("data", "indices", "indptr"))
            matrix = sparse.csr_array(parts, (len(places), len(places)))
            by_year[int(year) if year else None] = Pairs(places, matrix)
        return cls(by_year, [Note(*note) for note in arrays["notes"].tolist()])


def read_flows(flows: Flows, columns: Columns, folder: Folder) -> FlowData:
    files = folder.find(flows.file)
    notes = lodes_notes([found.path for found in files])
    crosswalk = flows.crosswalk and Crosswalk(flows.crosswalk, folder)
    totals: dict[int | None, Totals] = defaultdict(lambda: Totals(flows.file))
    for number, found in enumerate(files):
        rows = 0
        for year, trips in trips_in(found, flows, columns, folder):
            trips = trips.staying_home(flows.at_home) if flows.at_home else trips
            for piece in trips.through(crosswalk) if crosswalk else [trips]:
                totals[year if columns.year or flows.year else None].add(piece, number)
            rows += len(trips.weight)
        if not rows:
            which = " that `where` keeps" if flows.where else ""
            raise InputError(f"{found.path.name} has no rows{which}.")
    if len(totals) > 1 and (None in totals or not columns.year):
        raise InputError(
            f"{flows.file}: yearly flows need a year in every file, and `columns.year`."
        )
    return FlowData.of(totals, notes + (crosswalk.notes(flows.file) if crosswalk else []))
