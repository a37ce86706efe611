"""The study file: what it may say, and how it is read."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    field_validator,
    model_validator,
)

from mobex.base.errors import InputError, examples
from mobex.base.validation import validated
from mobex.estimators import estimator_class, parse_options
from mobex.inputs.fields import Name, Names, Section, SomeNames, Span, distinct, listed
from mobex.inputs.file_schema import (
    Downloads,
    Flows,
    Geometry,
    Grid,
    NeighbourFile,
    Standard,
    Table,
)
from mobex.inputs.limits import require_within
from mobex.inputs.policy_schema import PolicySettings
from mobex.inputs.yaml_files import read_yaml

MOST_FORMULAS, MOST_GROUPS = 500, 30


class Columns(Section):
    unit: str
    year: str | None = None
    outcome: str = ""
    name: str | None = None
    population: str | None = None
    standard_error: str | None = None
    region: str | None = None
    region_prefix: PositiveInt | None = None
    covariates: Names = []
    head_counts: Names = Field(default=[], exclude=True)  # those of `population_groups`
    has_outcome: bool = Field(default=True, exclude=True)  # or else an exposure stands in for it

    @model_validator(mode="before")
    @classmethod
    def _name_the_prefix(cls, value: Any) -> Any:
        by_prefix = isinstance(value, dict) and value.get("region_prefix")
        return {"region": "region"} | value if by_prefix else value

    def check_roles(self, exposures: list[str]) -> None:
        """Population and region may be covariates too; no other column has two roles."""
        require_within("covariates", len(self.covariates), "`covariates`")
        roles = [
            self.standard_error,
            self.unit,
            self.year,
            self.outcome,
            *self.covariates,
            *exposures,
        ]
        counts = Counter(role for role in roles if role)
        if repeated := [column for column, count in counts.items() if count > 1]:
            raise InputError(
                f"{examples(repeated)} has two roles. A column is the unit, the year, the "
                "outcome, a covariate, an exposure or a negative control."
            )


class Outcome(Section):
    label: str | None = None
    kind: Literal["rate", "adjusted_rate", "count", "other"] = "other"
    per: float | None = Field(default=None, gt=0)
    higher_is: Literal["worse", "better"] = "worse"
    unit: str | None = None
    strata: Names = []
    standardise: Literal["indirect", "direct"] = "indirect"
    standard: Standard | None = None
    years: float | None = Field(default=None, gt=0, le=100)
    person_years: bool = False

    @property
    def is_crude(self) -> bool:
        """Whether the outcome times the population is a number of events."""
        return self.kind in ("rate", "count") and not self.strata

    @model_validator(mode="before")
    @classmethod
    def _counts_become_rates(cls, value: Any) -> Any:
        counted = isinstance(value, dict) and value.get("kind") == "count"
        return {"per": 100_000} | value if counted else value

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.kind == "other") != (self.per is None):
            raise ValueError(
                "`kind: rate` or `adjusted_rate` and `per`, such as 100000, go together"
            )
        if self.strata and self.kind != "count":
            raise ValueError("`strata` needs the events of each stratum, with `kind: count`")
        if self.standardise == "direct" and not self.strata:
            raise ValueError("`standardise` needs `strata`")
        if self.years and self.kind == "other":
            raise ValueError("`years` applies to counts and rates")
        if self.person_years and not self.years:
            raise ValueError("`person_years` needs `years`, the length of the period")
        if self.standard and self.standardise != "direct":
            raise ValueError("`standard` applies only to `standardise: direct`")
        return self


class Restriction(Section):
    regions: Names = []
    where: dict[str, SomeNames] = {}
    min_population: float | None = Field(default=None, gt=0)


class Simulation(Section):
    units: int = Field(ge=100)
    years: Span = [2011, 2012, 2013]
    seed: NonNegativeInt = 1


class Settings(Section):
    name: Name
    title: str = ""
    description: str = ""
    credit: str = ""
    labels: dict[str, Annotated[str, Field(min_length=1, max_length=120)]] = {}
    simulate: Simulation | None = None
    downloads: Downloads | None = None
    tables: Annotated[list[Table], BeforeValidator(listed)] = []
    grids: dict[str, Grid] = {}
    columns: Columns
    derive: dict[str, str] = Field(default={}, max_length=MOST_FORMULAS)
    categorical: Names = []
    outcome: Outcome = Outcome()
    units: dict[str, str] = {}
    exposures: dict[Name, SomeNames] = Field(min_length=1)
    exposure_lag: Span | None = None
    flows: Flows | None = None
    geometry: Geometry | None = None
    neighbours: NeighbourFile | None = None
    restrict: Restriction = Restriction()
    years: Span | None = None
    estimators: SomeNames = ["basis", "bart", "ipw"]
    shift_sd: float = 0.05
    report_per: dict[str, Annotated[float, Field(gt=0, allow_inf_nan=False)]] = {}
    primary: Literal["between", "long_run"] = "between"
    options: dict[str, dict[str, Any]] = {}
    spatial: bool | None = None
    subgroups: Names = []
    population_groups: dict[str, str] = Field(default={}, max_length=MOST_GROUPS)
    components: dict[Name, SomeNames] = {}
    panel_lags: Annotated[list[PositiveInt], BeforeValidator(listed), AfterValidator(distinct)] = []
    policies: dict[Name, PolicySettings] = {}
    adjustment_sets: dict[Name, Names] = {}
    negative_controls: Names = []
    other_lags: Span | None = None
    other_time_away: Annotated[
        list[Annotated[float, Field(gt=0, le=1)]], BeforeValidator(listed), AfterValidator(distinct)
    ] = []
    cross_check: bool = False
    seed: NonNegativeInt = 1

    @property
    def lags(self) -> list[int]:
        """By how many years exposure precedes the outcome; over several, it is averaged."""
        return sorted(self.exposure_lag or [1 if self.columns.year and self.columns.outcome else 0])

    @property
    def read_columns(self) -> Columns:
        """The outcome's table says which areas a study is of; or else the first exposure's."""
        outcome, groups = self.columns.outcome or self.all_exposures[0], self.population_groups
        known = {"head_counts": [*groups.values()], "has_outcome": bool(self.columns.outcome)}
        return self.columns.model_copy(update={"outcome": outcome, **known})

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
    def _has_its_inputs(self) -> Self:
        if self.simulate and (self.tables or self.flows or self.geometry or self.grids):
            raise ValueError("`simulate` takes the place of `tables`, `flows` and `geometry`")
        if self.simulate and len(self.lags) > 1:
            raise ValueError("a simulated study has one `exposure_lag`")
        if not self.simulate and not (self.tables and self.flows):
            raise ValueError("`tables` and `flows` are required")
        columns, shapes = self.columns, self.geometry or self.simulate
        year, population = "a year column, in `columns.year`", "`columns.population`"
        needs = [
            ("years", self.years, columns.year, year),
            ("exposure_lag", any(self.lags), columns.year, year),
            ("other_lags", self.other_lags, columns.year, year),
            (
                "other_time_away",
                self.other_time_away,
                self.flows and self.flows.time_away,
                "`flows.time_away`",
            ),
            ("panel_lags", self.panel_lags, columns.year, year),
            ("primary: long_run", self.primary == "long_run", columns.year, year),
            (
                "spatial: true",
                self.spatial,
                shapes or self.neighbours,
                "`geometry` or `neighbours`",
            ),
            ("outcome", self.outcome != Outcome(), columns.outcome, "`columns.outcome`"),
            ("simulate", self.simulate, columns.outcome, "`columns.outcome`"),
            ("columns.covariates", columns.covariates, columns.outcome, "`columns.outcome`"),
            ("policies", self.policies, columns.outcome, "`columns.outcome`"),
            ("grids", self.grids, shapes, "`geometry`"),
            ("kind: count", self.outcome.kind == "count", columns.population, population),
            ("min_population", self.restrict.min_population, columns.population, population),
            ("restrict.regions", self.restrict.regions, columns.region, "`columns.region`"),
        ]
        for key, used, present, needed in needs:
            if used and not present:
                raise ValueError(f"`{key}` needs {needed}")
        totals = [name for name, grid in self.grids.items() if not grid.percent_of]
        for name, grid in self.grids.items():
            if grid.percent_of and grid.percent_of not in totals:
                raise ValueError(f"`grids.{name}.percent_of` must name a grid of concentrations")
        return self

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name, names in self.exposures.items():
            require_within("exposures in a set", len(names), f"`exposures.{name}`")
        if self.columns.standard_error and self.outcome.kind == "count":
            raise ValueError("a count has no `columns.standard_error`")
        if {self.columns.unit, self.columns.year, self.columns.outcome} & set(self.subgroups):
            raise ValueError("`subgroups` cannot hold the unit, the year or the outcome")
        for name, members in self.components.items():
            if name in self.all_exposures:
                raise ValueError(f"`components.{name}` has the name of an exposure")
            if not any(set(members) <= set(names) for names in self.exposures.values()):
                raise ValueError(f"`components.{name}`: no exposure set holds {examples(members)}")
        if taken := self.derive.keys() & {self.columns.unit, self.columns.year, *self.grids}:
            raise ValueError(
                f"`derive` cannot make the unit, the year or a grid: {examples(taken)}"
            )
        # A set of one exposure may well share its label.
        things = {*self.all_exposures, *self.columns.covariates, *self.subgroups}
        things |= self.labels.keys() - self.exposures.keys()
        shown = Counter(self.labels.get(name, name) for name in things)
        if alike := [label for label, count in shown.items() if count > 1]:
            raise ValueError(f"`labels` would give two things one name: {examples(alike)}")
        if self.shift_sd == 0:
            raise ValueError("`shift_sd: 0` would change nothing")
        for key, named in {"units": set(self.units), "report_per": set(self.report_per)}.items():
            if stray := sorted(named - set(self.all_exposures)):
                raise ValueError(f"`{key}` names {examples(stray)}, which no exposure set holds")
        self.columns.check_roles([*self.all_exposures, *self.negative_controls])
        for names in self.adjustment_sets.values():
            self.columns.model_copy(update={"covariates": names}).check_roles(self.all_exposures)
        for estimator, options in self.options.items():
            parse_options(estimator, options)
        return self


def read_settings(path: Path) -> Settings:
    """The study file, validated. Its name defaults to the file's."""
    values = read_yaml(path)
    if isinstance(values, dict):
        values = {"name": path.stem} | values
    return validated(Settings, values, path.name)
