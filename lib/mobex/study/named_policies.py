"""The policies that a study file names, as they apply to one year."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from mobex.base.errors import InputError, NoChangeError, examples, unknown
from mobex.base.ids import among, spelled_like
from mobex.core.policies import Cap, Changes, Policy, Scale, Shift
from mobex.inputs.formats import read_table
from mobex.inputs.joining import require_regions
from mobex.inputs.policy_schema import ChangeTable, PolicySettings

if TYPE_CHECKING:
    from mobex.study.study import Study


@dataclass
class NamedPolicy:
    study: Study
    name: str
    settings: PolicySettings

    def __post_init__(self) -> None:
        study, settings, self._key = self.study, self.settings, f"`policies.{self.name}`"
        self._table = None if settings.table is None else self._read(settings.table)
        amounts = settings.shift or settings.scale or settings.cap
        self.moved = list(amounts if self._table is None else self._table.columns)
        sets = study.settings.exposures
        for name in [*self.moved, *(settings.floor if isinstance(settings.floor, dict) else [])]:
            if name not in study.settings.all_exposures:
                raise InputError(
                    f"{self._key}: {unknown('exposure', name, study.settings.all_exposures)}"
                )
        fitting = [name for name in sets if set(self.moved) <= set(sets[name])]
        if not fitting or settings.exposures not in (None, *fitting):
            wanted = (
                f"the set {settings.exposures!r} does not hold"
                if settings.exposures
                else "no exposure set holds"
            )
            raise InputError(f"{self._key}: {wanted} all of {examples(self.moved)}.")
        self.exposures = settings.exposures or fitting[0]
        self._targets = self._places(pd.Series(settings.units, dtype="str"))
        if settings.regions:
            if not study.settings.columns.region:
                raise InputError(f"{self._key}: `regions` needs `columns.region`.")
            regions = study.region_codes(settings.regions)
            require_regions(study.inputs, regions, self._key)
            inside = study.inputs.places[study.inputs.in_regions(regions)]
            self._targets = self._targets.union(inside)

    def _places(self, ids: pd.Series) -> pd.Index:
        places = self.study.inputs.places
        ids = spelled_like(ids, places)
        if len(absent := ids[~among(ids, places)]):
            raise InputError(f"{self._key}: no table has the areas {examples(absent)}.")
        return pd.Index(ids)

    def _read(self, table: ChangeTable) -> pd.DataFrame:
        study, unit = self.study, table.unit or self.study.settings.columns.unit
        source = read_table(study.files.one(table.file), table, unit)
        ids = source.ids(unit)
        source.refuse(ids.duplicated(keep=False), "an area has more than one row")
        changes = {n: source.numbers(n) for n in study.settings.all_exposures if n in source}
        if not changes:
            raise InputError(
                f"{table.file} has no column named for an exposure: "
                f"{examples(study.settings.all_exposures)}."
            )
        for name, values in changes.items():
            source.refuse(values.isna(), "missing values; write 0 for no change", name)
        return pd.DataFrame(changes).set_axis(self._places(ids))

    def in_year(self, year: int | None) -> Policy:
        """Among the places whose exposure is known then."""
        settings, places = (
            self.settings,
            self.study.cross_section(year, self.exposures).places.index,
        )
        if settings.regions:
            self.study.selection(year, self.exposures).require_regions_of_omitted()
        shared: dict[str, Any] = {"name": self.name, "floor": settings.floor}
        if settings.floor is not None and not isinstance(settings.floor, dict):
            shared["floor"] = dict.fromkeys(self.moved, settings.floor)
        table = None if self._table is None else self._table[among(self._table.index, places)]
        where = self._targets.intersection(places)
        if (len(self._targets) and where.empty) or (table is not None and table.empty):
            raise NoChangeError(f"{self._key} changes nothing: none of its areas has an exposure.")
        shared["where"] = where if len(where) else None
        if table is not None:
            return Changes(by=table, **shared)
        if settings.cap:
            return Cap(at=settings.cap, **shared)
        return (
            Scale(by=settings.scale, **shared)
            if settings.scale
            else Shift(by=settings.shift, **shared)
        )
