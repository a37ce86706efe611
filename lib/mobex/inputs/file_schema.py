"""The study file's sections that say how to read other files."""

import codecs
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt, field_validator, model_validator

from mobex.inputs.fields import Name, Names, Section, SomeNames

# One column; or several, each with the number of digits that it gives to the id.
IdColumns = str | Annotated[dict[str, Annotated[int, Field(ge=1, le=30)]], Field(min_length=1)]
Fill = Literal["carry", "interpolate"]
LODES_COLUMNS = {"origin": "h_geocode", "destination": "w_geocode", "weight": "S000"}


class File(Section):
    file: str

    @model_validator(mode="before")
    @classmethod
    def _a_name_alone(cls, value: Any) -> Any:
        return {"file": value} if isinstance(value, str) else value


class TableFile(File):
    """Each key overrides what would be read off the file."""

    encoding: str | None = None
    separator: str | None = Field(default=None, min_length=1, max_length=1)
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None
    missing: Names = []
    where: dict[str, SomeNames] = {}
    where_not: dict[str, SomeNames] = {}

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            return name and codecs.lookup(name).name
        except LookupError:
            raise ValueError(f"{name!r} is not an encoding, such as utf-8 or cp1250") from None


class Crosswalk(TableFile):
    file: str = ""
    source: str = Field(default="", alias="from")
    to: str = ""
    share: str | None = None
    unlisted: Literal["keep", "drop"] | None = None
    codes: dict[str, str] = {}
    prefix: PositiveInt | None = None
    width: int | None = Field(default=None, ge=1, le=30)

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if [bool(self.file), bool(self.codes), bool(self.prefix)].count(True) != 1:
            raise ValueError("a crosswalk has one of `file`, `codes` and `prefix`")
        if self.file and not (self.source and self.to):
            raise ValueError("a crosswalk's `file` needs the columns `from` and `to`")
        return self


class Table(TableFile):
    unit: IdColumns | None = None
    year: str | None = None
    columns: dict[str, str] = {}
    fill: Fill | dict[str, Fill] | None = None
    crosswalk: Crosswalk | None = None
    weight: str | None = None
    sums: Names = []
    add_up: Names = []
    all_years: bool = False
    ignore: Names = []


class Standard(TableFile):
    weight: str = "population"


class Flows(TableFile):
    format: Literal["long", "matrix", "lodes", "acs"] = "long"
    origin: IdColumns = "origin"
    destination: IdColumns = "destination"
    weight: str = "weight"
    year: str | None = None
    ids: str = "ids"
    ids_file: TableFile | None = None
    crosswalk: Crosswalk | None = None
    at_home: Names = []
    measures: Literal["time", "people"]
    time_away: float | None = Field(default=None, gt=0, le=1)
    time_at_home: str | None = None
    mean_time_at_home: float | None = Field(default=None, gt=0, lt=1)

    @model_validator(mode="before")
    @classmethod
    def _lodes_columns(cls, value: Any) -> Any:
        is_lodes = isinstance(value, dict) and value.get("format") == "lodes"
        return LODES_COLUMNS | value if is_lodes else value

    @model_validator(mode="after")
    def _people_are_not_time(self) -> Self:
        ways = sum(map(bool, (self.time_away, self.time_at_home, self.mean_time_at_home)))
        if self.measures == "people" and ways != 1:
            raise ValueError(
                "`measures: people` needs one of `time_away` (the share of a traveller's time "
                "spent at the destination: 0.24 for 40 hours a week), `time_at_home` (a column of "
                "the tables) and `mean_time_at_home`"
            )
        if self.measures == "time" and ways:
            raise ValueError(
                "`time_away`, `time_at_home` and `mean_time_at_home` apply only to "
                "`measures: people`"
            )
        if self.measures == "time" and self.format in ("lodes", "acs"):
            raise ValueError(f"`format: {self.format}` counts workers, so `measures` is `people`")
        if len({str(self.origin), str(self.destination), self.weight}) < 3:
            raise ValueError("`origin`, `destination` and `weight` must be three different columns")
        if self.origin == LODES_COLUMNS["destination"]:
            raise ValueError("in LODES, `w_geocode` is the workplace; the origin is `h_geocode`")
        return self


class Geometry(TableFile):
    unit: IdColumns | None = None
    name: str | None = None
    layer: str | None = None
    crs: str | None = None
    x: str | None = None
    y: str | None = None
    crosswalk: Crosswalk | None = None

    @model_validator(mode="after")
    def _both_coordinates(self) -> Self:
        if (self.x is None) != (self.y is None):
            raise ValueError("`x` and `y` go together")
        return self


class NeighbourFile(TableFile):
    columns: Annotated[Names, Field(min_length=2, max_length=2)] | None = None


class Raster(File):
    variable: str | None = None
    crs: str | None = None
    valid_range: tuple[float, float] | None = None


class Grid(Raster):
    population: Raster | None = None
    percent_of: str | None = None


class Download(Section):
    url: str = Field(pattern="^https?://")
    sha256: str = Field(pattern="^[0-9a-f]{64}$")


class Downloads(Section):
    folder: str | None = None
    files: dict[Name, Download]
