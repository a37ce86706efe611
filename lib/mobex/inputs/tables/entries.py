"""The entries of `tables`: their files, read and taken through any crosswalk."""

import dataclasses
from collections.abc import Mapping, Sequence

import pandas as pd

from mobex.base.errors import examples, unknown
from mobex.base.ids import spelled_like
from mobex.inputs.crosswalks import Crosswalk
from mobex.inputs.faults import Faults
from mobex.inputs.file_schema import Table
from mobex.inputs.files import Folder
from mobex.inputs.formats import read_table
from mobex.inputs.limits import require_within
from mobex.inputs.marks import as_yaml
from mobex.inputs.schema import Columns
from mobex.inputs.tables import merging
from mobex.inputs.tables.pieces import Contents, Kind, Piece, contents_of, headers_in


def read_entries(
    entries: Sequence[Table],
    folder: Folder,
    columns: Columns,
    kinds: Mapping[str, Kind],
    strata: list[str],
) -> list[Contents]:
    read, tables = _read_all(entries, folder, columns, kinds, strata), []
    for entry, files in read:
        if entry.crosswalk is None:
            for contents in files:
                require_within("areas", len(contents.ids), contents.name)
            tables += files
            continue
        alike = [
            own for other, own in read if other.crosswalk == entry.crosswalk and own is not files
        ]
        people = [
            piece for own in alike for piece in _pieces(own) if piece.name == columns.population
        ]
        crosswalk = Crosswalk(entry.crosswalk, folder)
        tables.append(_moved(entry, files, crosswalk, columns, people))
    return tables


def _pieces(files: list[Contents]) -> list[Piece]:
    return [piece for contents in files for piece in contents.pieces]


def _read_all(
    entries: Sequence[Table],
    folder: Folder,
    columns: Columns,
    kinds: Mapping[str, Kind],
    strata: list[str],
) -> list[tuple[Table, list[Contents]]]:
    """Each entry's files, or every fault that they show."""
    read, faults, unopened = [], Faults(), Faults()
    headers, supplied = dict[str, None](), set[str]()
    for entry in entries:
        files, own_headers, names = [], dict[str, None](), set[str]()
        for found in folder.find(entry.file):
            with unopened.gathered():
                source = read_table(found.path, entry, entry.unit or columns.unit)
                own_headers |= dict.fromkeys(map(str, source.frame.columns))
                names |= headers_in(source, entry, kinds).keys()
                with faults.gathered():
                    files.append(contents_of(source, entry, found.year, columns, kinds, strata))
        if own_headers:
            _check_names(entry, kinds, names, list(own_headers), faults)
        read.append((entry, files))
        headers |= own_headers
        supplied |= names | entry.columns.keys()
    for name in kinds:
        if name not in supplied and not unopened.errors:
            faults.add(
                f"{examples(entry.file for entry in entries)}: {unknown('column', name, headers)} "
                f"If it has another header, give its table `columns: {{{as_yaml(name)}: HEADER}}`."
            )
    faults.errors[:0] = unopened.errors
    faults.raise_any()
    return read


def _check_names(
    entry: Table, kinds: Mapping[str, Kind], names: set[str], headers: list[str], faults: Faults
) -> None:
    """`names` are those of the study's columns that the entry's files supply."""
    for name, header in entry.columns.items():
        if name in kinds and name not in names:
            faults.add(f"{entry.file}, `columns.{name}`: {unknown('column', header, headers)}")
    for key, named in {"fill": entry.fill, "sums": entry.sums}.items():
        for name in [] if named is None or isinstance(named, str) else named:
            if name not in names:
                faults.add(f"{entry.file}, `{key}`: {unknown('column', name, sorted(names))}")


def _moved(
    entry: Table, files: list[Contents], crosswalk: Crosswalk, columns: Columns, people: list[Piece]
) -> Contents:
    """`people` are other tables' populations, by the same old ids."""
    pieces, merged = _pieces(files), []
    for name in dict.fromkeys(piece.name for piece in pieces):
        whole = merging.stacked([piece for piece in pieces if piece.name == name])
        is_events = whole.kind == "count" and name not in (columns.population, *entry.sums)
        if people and is_events and "stratum" not in whole.keys:
            whole = _with_absent_parts(whole, people, crosswalk)
        merged.append(merging.through(crosswalk, whole))
    ids = pd.concat(contents.ids for contents in files)
    ids = crosswalk(ids)["to"].drop_duplicates().rename(ids.name)
    notes = [note for contents in files for note in contents.notes] + crosswalk.notes(entry.file)
    return dataclasses.replace(files[0], name=entry.file, ids=ids, pieces=merged, notes=notes)


def _with_absent_parts(events: Piece, people: list[Piece], crosswalk: Crosswalk) -> Piece:
    """With a missing value wherever people have no row of events, lest that pass for zero."""
    rows = events.rows.astype({"unit": "str"})
    parts = pd.concat(piece.rows[piece.rows["value"] > 0] for piece in people)
    codes, ids = pd.factorize(parts["unit"].astype("str"))
    ids = spelled_like(pd.Series(ids), pd.Index(rows["unit"].unique()))
    parts = parts.assign(unit=ids.array.take(codes), position=codes).merge(crosswalk(ids))
    parts["counted"] = parts.pop("year").fillna(0) if "year" in parts else 0
    # An area of one part has merely changed its code.
    parts = parts.drop_duplicates(["unit", "to", "counted"])
    years_counted, parts = (
        parts["counted"].unique(),
        parts[parts.duplicated(["to", "counted"], keep=False)],
    )
    if "year" in rows:
        years = rows["year"].unique()
        nearest = years_counted[abs(years[:, None] - years_counted).argmin(axis=1)]
        parts = parts.merge(pd.DataFrame({"year": years, "counted": nearest}))
    rows = rows.merge(parts[events.keys].drop_duplicates(), how="outer", indicator="origin")
    if "weight" in rows:
        rows["weight"] = rows["weight"].mask(rows["origin"] == "right_only", 1.0)
    return dataclasses.replace(events, rows=rows.drop(columns="origin"))
