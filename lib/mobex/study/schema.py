"""The study file: what it may say, and how it is read."""

import re
import unicodedata
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    field_validator,
    model_validator,
)
from ruamel.yaml import YAML, YAMLError

from mobex.errors import InputError, examples
from mobex.estimators import estimator_class, parse_options
from mobex.validation import validated


def _listed(value: object) -> object:
    return [value] if isinstance(value, str | int) else value


def _year_ranges(value: object) -> object:
    if not isinstance(entries := _listed(value), list):
        return value
    years: list[object] = []
    for entry in entries:
        span = re.fullmatch(r"(\d{4})\s*[-\N{EN DASH}:]\s*(\d{4})", str(entry))
        if span and span[1] > span[2]:
            raise ValueError(f"the range {entry} runs backwards")
        years += range(int(span[1]), int(span[2]) + 1) if span else [entry]
    return years


def _distinct(values: list[Any]) -> list[Any]:
    if repeated := [value for value, count in Counter(values).items() if count > 1]:
        raise ValueError(f"listed more than once: {examples(repeated)}")
    return values


def _plain_name(name: str) -> str:
    name = unicodedata.normalize("NFC", name)
    # Names become folders, and cells of effects.csv, where `=` would start a formula.
    if not re.fullmatch(r"\w([\w .+()-]{0,78}[\w)])?", name):
        raise ValueError(
            f"{name!r} cannot be a name: use up to 80 letters, digits, spaces and . _ + - ( ), "
            "and start with a letter or digit"
        )
    return name


Name = Annotated[str, AfterValidator(_plain_name)]
Names = Annotated[list[str], BeforeValidator(_listed), AfterValidator(_distinct)]
SomeNames = Annotated[Names, Field(min_length=1)]
Years = Annotated[
    list[int], Field(min_length=1), BeforeValidator(_year_ranges), AfterValidator(_distinct)
]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )


class Columns(Section):
    unit: str
    year: str | None = None
    outcome: str
    population: str | None = None
    region: str | None = None
    covariates: Names = []

    def check_roles(self, exposures: list[str]) -> None:
        """Population and region may be covariates too; no other column has two roles."""
        roles = [self.unit, self.year, self.outcome, *self.covariates, *exposures]
        counts = Counter(role for role in roles if role)
        if repeated := [column for column, count in counts.items() if count > 1]:
            raise InputError(
                f"{examples(repeated)} has two roles. A column is the unit, the year, the "
                "outcome, a covariate or an exposure."
            )


class Outcome(Section):
    label: str | None = None
    kind: Literal["rate", "adjusted_rate", "other"] = "other"
    per: float | None = Field(default=None, gt=0)
    higher_is: Literal["worse", "better"] = "worse"
    unit: str | None = None

    @model_validator(mode="after")
    def _rates_have_a_denominator(self) -> Self:
        if (self.kind == "other") != (self.per is None):
            raise ValueError(
                "`kind: rate` or `adjusted_rate` and `per`, such as 100000, go together"
            )
        return self


class Flows(Section):
    file: str
    origin: str = "origin"
    destination: str = "destination"
    weight: str = "weight"
    measures: Literal["time", "people"]
    time_away: float | None = Field(default=None, gt=0, le=1)

    @model_validator(mode="after")
    def _people_are_not_time(self) -> Self:
        if self.measures == "people" and self.time_away is None:
            raise ValueError(
                "`measures: people` needs `time_away`, the share of a traveller's time spent at "
                "the destination (0.24 for 40 hours a week)"
            )
        if self.measures == "time" and self.time_away is not None:
            raise ValueError("`time_away` applies only to `measures: people`")
        if len({self.origin, self.destination, self.weight}) < 3:
            raise ValueError("`origin`, `destination` and `weight` must be three different columns")
        return self


class Geometry(Section):
    file: str
    unit: str | None = None


class Simulation(Section):
    units: int = Field(ge=100)
    years: Years = [2011, 2012, 2013]
    seed: NonNegativeInt = 1


class Settings(Section):
    name: Name
    simulate: Simulation | None = None
    tables: Names = []
    columns: Columns
    outcome: Outcome = Outcome()
    units: dict[str, str] = {}
    exposures: dict[Name, SomeNames] = Field(min_length=1)
    exposure_lag: NonNegativeInt | None = None
    flows: Flows | None = None
    geometry: Geometry | None = None
    years: Years | None = None
    estimators: SomeNames = ["basis", "bart", "ipw"]
    shift_sd: float = 0.05
    options: dict[str, dict[str, Any]] = {}
    spatial: bool | None = None
    subgroups: Names = []
    components: dict[Name, SomeNames] = {}
    panel_lags: Annotated[
        list[PositiveInt], BeforeValidator(_listed), AfterValidator(_distinct)
    ] = []
    cross_check: bool = False
    seed: NonNegativeInt = 1

    @property
    def lag(self) -> int:
        """How many years exposure precedes the outcome."""
        default = 1 if self.columns.year else 0
        return default if self.exposure_lag is None else self.exposure_lag

    @property
    def all_exposures(self) -> list[str]:
        return list(dict.fromkeys(name for names in self.exposures.values() for name in names))

    @field_validator("estimators")
    @classmethod
    def _known_estimators(cls, names: list[str]) -> list[str]:
        for name in names:
            estimator_class(name)
        return names

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.simulate and (self.tables or self.flows or self.geometry):
            raise ValueError("`simulate` takes the place of `tables`, `flows` and `geometry`")
        if not self.simulate and not (self.tables and self.flows):
            raise ValueError("`tables` and `flows` are required")
        if not self.columns.year and (self.years or self.exposure_lag):
            raise ValueError("`years` and `exposure_lag` need a year column, in `columns.year`")
        if self.panel_lags and not self.columns.year:
            raise ValueError("`panel_lags` needs a year column, in `columns.year`")
        if self.spatial and not (self.geometry or self.simulate):
            raise ValueError("`spatial: true` needs `geometry`, to know who borders whom")
        if {self.columns.unit, self.columns.year, self.columns.outcome} & set(self.subgroups):
            raise ValueError("`subgroups` cannot hold the unit, the year or the outcome")
        for name, members in self.components.items():
            if name in self.all_exposures:
                raise ValueError(f"`components.{name}` has the name of an exposure")
            if not any(set(members) <= set(names) for names in self.exposures.values()):
                raise ValueError(f"`components.{name}`: no exposure set holds {examples(members)}")
        if self.shift_sd == 0:
            raise ValueError("`shift_sd: 0` would change nothing")
        if stray := sorted(self.units.keys() - self.all_exposures):
            raise ValueError(f"`units` names {examples(stray)}, which no exposure set holds")
        self.columns.check_roles(self.all_exposures)
        for estimator, options in self.options.items():
            parse_options(estimator, options)
        return self


def read_settings(path: Path) -> Settings:
    """The study file, validated. Its name defaults to the file's."""
    try:
        with path.open("rb") as file:
            values = YAML(typ="safe", pure=True).load(file)
    except OSError as error:
        raise InputError(f"Cannot read the study file {path}: {error.strerror}.") from None
    except YAMLError as error:
        reason = " ".join(str(error).split("To suppress")[0].split())
        raise InputError(f"{path.name} is not valid YAML: {reason}") from None
    if isinstance(values, dict):
        values = {"name": path.stem} | values
    return validated(Settings, values, path.name)
