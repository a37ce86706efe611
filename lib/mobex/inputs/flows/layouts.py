"""The layouts in which flows are published. Each gives its rows as `Trips`, by year."""

import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from scipy import sparse

from mobex.base.errors import InputError, examples, unknown
from mobex.base.ids import spelled_like
from mobex.inputs.file_schema import Flows
from mobex.inputs.files import Folder, Found
from mobex.inputs.flows.totals import End, Trips
from mobex.inputs.formats import read_chunks, read_table, reading
from mobex.inputs.formats.layout import TOTALS
from mobex.inputs.marks import comparable
from mobex.inputs.notes import Note
from mobex.inputs.schema import Columns
from mobex.inputs.source import Source, id_columns

ACS_WORKERS = "Workers in Commuting Flow"
ACS_CODES = {"state fips code": 2, "county fips code": 3}
ABROAD = "abroad"
MATRIX_COLUMNS = 256
LODES_NAME = re.compile(r"_od_(?P<part>main|aux)_(?P<jobs>JT\d\d)_(?P<year>\d{4})", re.IGNORECASE)


def trips_in(
    found: Found, flows: Flows, columns: Columns, folder: Folder
) -> Iterator[tuple[int | None, Trips]]:
    path, year, year_column = found.path, found.year, flows.year or columns.year
    if path.suffix.lower() == ".npz":
        yield year, _stored_matrix(path, flows, columns.unit, folder)
    elif flows.format == "matrix":
        yield year, _matrix(read_table(path, flows, None))
    elif flows.format == "acs":
        yield year, _acs(read_table(path, flows, ACS_WORKERS), flows)
    else:
        if lodes := LODES_NAME.search(path.name):
            year = int(lodes["year"])
        ends = [id_columns(end) for end in (flows.origin, flows.destination)]
        wanted = [*ends[0], *ends[1], flows.weight, *filter(None, [year_column])]
        for source in read_chunks(path, flows, wanted[0], wanted):
            trips = long_trips(source, flows)
            if year_column and (flows.year or year_column in source):
                years = source.years(year_column).to_numpy()
                yield from ((int(one), trips.rows(years == one)) for one in pd.unique(years))
            else:
                yield year, trips


def _require_columns(source: Source, flows: Flows) -> None:
    keys = ("origin", "destination", "weight")
    lacking = [(key, c) for key in keys for c in id_columns(getattr(flows, key)) if c not in source]
    if lacking:
        headers = source.headers or source.frame.columns
        raise InputError(
            f"{source.name} has no column {examples(repr(name) for _, name in lacking)}. Under "
            f"`flows`, set {examples(f'`{key}`' for key, _ in lacking)} to the right one of: "
            f"{examples(headers, 40)}. For a table with a column for each destination, set "
            "`format: matrix`."
        )


def long_trips(source: Source, flows: Flows) -> Trips:
    """From a row for each origin and destination."""
    _require_columns(source, flows)
    weight = source.numbers(flows.weight, negative=False)
    if weight.isna().any():
        source.pass_over_empty_rows(flows.origin, [*id_columns(flows.destination), flows.weight])
        weight = weight[source.frame.index]
    origin, destination = (End(*source.coded_ids(end)) for end in (flows.origin, flows.destination))
    source.refuse(weight.isna(), "missing values. Write 0 where nobody travels", flows.weight)
    trips = Trips(origin, destination, weight.to_numpy())
    # An origin's subtotal would count as travel to a place of that name.
    subtotal = destination.ids.isin(TOTALS).to_numpy()
    return trips.rows(~subtotal[destination.codes]) if subtotal.any() else trips


def _square(matrix: sparse.coo_array, origins: pd.Series, destinations: pd.Series) -> Trips:
    return Trips(End(matrix.row, origins), End(matrix.col, destinations), matrix.data.astype(float))


def _matrix(source: Source) -> Trips:
    """Origins down the first column, and destinations along the header. An empty cell is zero."""
    first, *headers = source.frame.columns
    headers = [header for header in headers if str(header).strip() not in TOTALS]
    origins = source.ids(first)
    source.refuse(origins.duplicated(keep=False), "an origin has more than one row")
    # R puts an X before a header that starts with a digit.
    named = pd.Series(headers, dtype="str")
    named = named.mask(~named.isin(origins), named.str.replace(r"^X(\d+)$", r"\1", regex=True))
    destinations = spelled_like(named, pd.Index(origins))
    if len(odd := pd.Index(origins).symmetric_difference(destinations)):
        raise InputError(
            f"{source.name}: a matrix has the same ids down its first column and along its "
            f"header, but these are in only one of them: {examples(odd)}."
        )
    blocks = [
        _columns_of_matrix(source, headers[start : start + MATRIX_COLUMNS])
        for start in range(0, len(headers), MATRIX_COLUMNS)
    ]
    return _square(sparse.hstack(blocks, "coo"), origins, destinations)


def _columns_of_matrix(source: Source, headers: list[str]) -> sparse.coo_array:
    """Read end to end as one column, since most of the cost of reading one is fixed."""
    cells = pd.concat([source.cells(header) for header in headers], ignore_index=True)
    stacked = dataclasses.replace(source, frame=cells.to_frame("flow"), identifiers=[])
    try:
        weights = _matrix_cells(stacked, "flow")
    except InputError:
        # One by one, so that the message names the cell.
        weights = np.concatenate([_matrix_cells(source, header) for header in headers])
    return sparse.coo_array(weights.reshape(len(headers), -1).T)


def _matrix_cells(source: Source, header: str) -> np.ndarray:
    weights = source.numbers(header, negative=False)
    if weights.isna().any():
        filled = source.cells(header).astype("str").str.strip().str.len() > 0
        source.refuse(weights.isna() & filled, "missing values. Write 0, or nothing", header)
    return weights.fillna(0).to_numpy()


def _stored_matrix(path: Path, flows: Flows, unit: str, folder: Folder) -> Trips:
    """A NumPy archive with a dense matrix and its ids, or SciPy's sparse one."""
    with reading(path, BadZipFile), np.load(path, allow_pickle=False) as arrays:

        def array(name: str) -> np.ndarray:
            if name not in arrays:
                raise InputError(f"{path.name}: {unknown('array', name, arrays)}")
            return arrays[name]

        is_sparse = {"format", "shape", "data"} <= arrays.keys()
        matrix = sparse.coo_array(sparse.load_npz(path) if is_sparse else array(flows.weight))
        if flows.ids_file:
            ids = read_table(folder.one(flows.ids_file.file), flows.ids_file, unit).ids(unit)
        else:
            ids = Source.of(pd.DataFrame({"id": array(flows.ids).astype(str)}), path.name).ids("id")
    if matrix.shape != (len(ids), len(ids)) or ids.duplicated().any():
        raise InputError(
            f"{path.name}: a matrix shaped {matrix.shape} does not fit {ids.nunique():,} ids."
        )
    if not (np.isfinite(matrix.data) & (matrix.data >= 0)).all():
        raise InputError(f"{path.name}: the matrix has missing, infinite or negative values.")
    return _square(matrix, ids, ids)


def _acs(source: Source, flows: Flows) -> Trips:
    """The commuting workbook names the codes of the residence and then of the workplace alike."""
    headers = [re.sub(r"\.+\d+$", "", comparable(header)) for header in source.frame.columns]
    if any(headers.count(code) != 2 for code in ACS_CODES):
        raise InputError(
            f"{source.name}: an ACS commuting table has 'State FIPS Code' and 'County FIPS Code' "
            f"twice, but this has: {examples(source.frame.columns, 12)}."
        )
    ends = ("residence", "workplace")
    source.frame.columns = [
        f"{ends[headers[:i].count(header)]} {header}" if header in ACS_CODES else header
        for i, header in enumerate(headers)
    ]
    source.frame = source.frame[source.labels("residence county fips code").notna()]
    abroad = source.labels("workplace county fips code").isna()
    source.frame.loc[abroad, [f"workplace {code}" for code in ACS_CODES]] = ["999", "999"]
    origin, destination = ({f"{end} {c}": size for c, size in ACS_CODES.items()} for end in ends)
    columns = {"origin": origin, "destination": destination, "weight": ACS_WORKERS}
    trips = long_trips(source, flows.model_copy(update=columns))
    codes, ids = trips.destination
    return trips._replace(destination=End(codes, ids.replace("999999", ABROAD)))


def lodes_notes(paths: list[Path]) -> list[Note]:
    """What the names of LODES files say about the jobs that they hold, or hold twice."""
    names = [match for path in paths if (match := LODES_NAME.search(path.name))]
    if len(kinds := {name["jobs"].upper() for name in names}) > 1:
        raise InputError(
            f"The flows mix LODES job types ({examples(sorted(kinds))}), which overlap. Use one."
        )
    states = {name.string[: name.start()] for name in names if name["part"].lower() == "aux"}
    if not names or len(states) >= 48:
        return []
    text = (
        "LODES files go by the state of work. Residents who work in another state count only "
        f"through that state's aux file, and the study has {len(states)} of those. Without the "
        "neighbouring states', time at home is overstated near the border."
    )
    return [Note(text)]
