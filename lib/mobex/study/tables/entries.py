"""One entry of `tables`: its files, read and taken through any crosswalk."""

import dataclasses
from collections.abc import Mapping

import pandas as pd

from mobex.errors import InputError, unknown
from mobex.study.crosswalks import Crosswalk
from mobex.study.file_schema import Table
from mobex.study.files import Folder
from mobex.study.formats import read_table
from mobex.study.limits import require_within
from mobex.study.schema import Columns
from mobex.study.tables import merging
from mobex.study.tables.pieces import Contents, Kind, contents_of


def read_entry(
    entry: Table, folder: Folder, columns: Columns, kinds: Mapping[str, Kind], strata: list[str]
) -> list[Contents]:
    unit = entry.unit or columns.unit
    key = unit if isinstance(unit, str) else next(iter(unit))
    files = [
        contents_of(read_table(found.path, entry, key), entry, found.year, columns, kinds, strata)
        for found in folder.find(entry.file)
    ]
    pieces = [piece for contents in files for piece in contents.pieces]
    names = dict.fromkeys(piece.name for piece in pieces)
    for name, header in entry.columns.items():
        if name in kinds and name not in names:
            raise InputError(f"{entry.file}: {unknown('column', header, files[0].headers)}")
    for key, named in {"fill": entry.fill, "sums": entry.sums}.items():
        for name in [] if named is None or isinstance(named, str) else named:
            if name not in names:
                raise InputError(f"{entry.file}, `{key}`: {unknown('column', name, names)}")
    if entry.crosswalk is None:
        for contents in files:
            require_within("areas", len(contents.ids), contents.name)
        return files
    crosswalk = Crosswalk(entry.crosswalk, folder)
    ids = pd.concat(contents.ids for contents in files)
    merged = []
    for name in names:
        whole = merging.stacked([piece for piece in pieces if piece.name == name])
        merged.append(
            merging.through(crosswalk, whole, "count" if name in entry.sums else kinds[name])
        )
    ids = crosswalk(ids)["to"].drop_duplicates().rename(ids.name)
    notes = [note for contents in files for note in contents.notes] + crosswalk.notes(entry.file)
    return [dataclasses.replace(files[0], name=entry.file, ids=ids, pieces=merged, notes=notes)]
