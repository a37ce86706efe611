"""The study file's `policies`."""

from typing import Self

from pydantic import model_validator

from mobex.inputs.fields import Names, Section
from mobex.inputs.file_schema import IdColumns, TableFile


class ChangeTable(TableFile):
    unit: IdColumns | None = None


class PolicySettings(Section):
    shift: dict[str, float] = {}
    scale: dict[str, float] = {}
    cap: dict[str, float] = {}
    table: ChangeTable | None = None
    regions: Names = []
    units: Names = []
    floor: float | dict[str, float] | None = None
    exposures: str | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(map(bool, (self.shift, self.scale, self.cap, self.table))) != 1:
            raise ValueError("a policy has one of `shift`, `scale`, `cap` and `table`")
        if self.shift and not any(self.shift.values()):
            raise ValueError("a shift of 0 changes nothing")
        return self
