"""One year's units, with everything that a fit needs."""

import copy
import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mobex import display
from mobex.errors import InputError, examples
from mobex.estimators.design import Exposures, Graph, order_by_content
from mobex.estimators.linear import Regression, varies
from mobex.mobility import ExposureMapping
from mobex.policies import Policy
from mobex.study.frames import join_frames
from mobex.study.ids import positions
from mobex.study.inputs import Inputs, exposure_years
from mobex.study.join_report import JoinReport
from mobex.study.neighbours import ListedNeighbours, Neighbours

UNIT_FIELDS = (
    "outcome",
    "home",
    "away",
    "time_at_home",
    "covariates",
    "population",
    "region",
    "standard_error",
)


@dataclass(frozen=True, eq=False, repr=False)
class CrossSection(display.Displayed):
    """Series and frames are indexed by unit id, sorted, so the order of input rows is moot."""

    outcome: pd.Series  # Y
    home: pd.DataFrame  # W, (units, exposures)
    away: pd.DataFrame  # G, (units, exposures)
    time_at_home: pd.Series  # tau
    covariates: pd.DataFrame  # X
    population: pd.Series | None
    region: pd.Series | None
    places: pd.DataFrame  # W wherever it is known: a destination needs no outcome
    mapping: ExposureMapping  # from places to units
    join: JoinReport
    files: dict[str, str]  # by column: where it came from
    name: str  # of the exposure set
    year: int | None  # of the outcome
    neighbours: Neighbours | None = None
    standard_error: pd.Series | None = None  # of Y
    events_per: float | None = None  # set when Y is a crude rate: its denominator
    region_effects: bool = False  # whether `basis` gives each region a level of its own
    earlier: Exposures | None = None  # set when Y and X are changes since that state

    @classmethod
    def from_frames(
        cls,
        table: pd.DataFrame,
        flows: pd.DataFrame,
        *,
        unit: str,
        outcome: str,
        exposures: Sequence[str],
        covariates: Sequence[str] = (),
        population: str | None = None,
        region: str | None = None,
        neighbours: pd.DataFrame | None = None,
        standard_error: str | None = None,
        per: float | None = None,
    ) -> "CrossSection":
        """From a row per unit, and flows (`origin`, `destination`, `weight`) in units of time.

        `neighbours` has two columns, with the ids of adjacent units. With `per`, the outcome is a
        crude rate: events for that many people.
        """
        names = list(dict.fromkeys([exposures] if isinstance(exposures, str) else exposures))
        roles = {"unit": unit, "outcome": outcome, "population": population, "region": region}
        more = {"covariates": covariates, "standard_error": standard_error}
        inputs = join_frames(table, flows, names, {**roles, **more}, per)
        listed = None if neighbours is None else ListedNeighbours(neighbours, inputs.units)
        return cls.from_inputs(inputs, names, "+".join(names), neighbours=listed)

    @classmethod
    def from_inputs(
        cls,
        inputs: Inputs,
        exposures: list[str],
        name: str,
        year: int | None = None,
        lags: Sequence[int] = (0,),
        neighbours: Neighbours | None = None,
    ) -> "CrossSection":
        """Exposures are the mean of those from `lags` years before the outcome's `year`."""
        columns, limits = inputs.columns, inputs.restriction
        years = exposure_years(year, lags)
        exposure = inputs.mean_table(years, exposures)
        outcome = list(filter(None, [columns.outcome, columns.standard_error]))
        others = [*outcome, *columns.covariates, columns.population, columns.region]
        table = inputs.table(year, list(filter(None, others)))
        time_at_home = inputs.time_at_home(years)

        report = JoinReport(inputs.units)
        if limits.regions:
            report.require("region", inputs.in_regions(limits.regions), "another region")
        report.require_values("outcome", table[outcome])
        report.require_values("exposures", exposure, f" in {display.span(years)}" * any(lags))
        report.require_values("covariates", table[columns.covariates])
        if columns.population:
            people = table[columns.population]
            report.require("population", people > 0, f"no {columns.population}, or zero")
            if fewest := limits.min_population:
                report.require("population", people >= fewest, f"fewer than {fewest:,g} people")
        lacking = "no flows from it" + f", or no {inputs.time_at_home_column}" * bool(
            inputs.time_at_home_column
        )
        report.require("flows", time_at_home.notna(), lacking)

        places, table = exposure.dropna(), table.loc[report.kept]
        mapping = inputs.network(years).mapping(table.index, places.index)
        data = cls(
            outcome=table[columns.outcome],
            home=places.loc[table.index],
            away=pd.DataFrame(mapping(places.to_numpy()), table.index, exposures),
            time_at_home=time_at_home.reindex(table.index),
            covariates=table[columns.covariates],
            population=table[columns.population] if columns.population else None,
            region=table[columns.region] if columns.region else None,
            places=places,
            mapping=mapping,
            join=report,
            files=inputs.files,
            name=name,
            year=year,
            neighbours=neighbours,
            standard_error=table[columns.standard_error] if columns.standard_error else None,
            events_per=inputs.events_per,
        )
        data._check_variation()
        return data

    @property
    def units(self) -> pd.Index:
        return self.outcome.index

    @property
    def description(self) -> str:
        """For messages: the outcome's file, the exposure set and the year."""
        when = "" if self.year is None else f", {self.year}"
        return f"{self.files[str(self.outcome.name)]} (exposures {self.name!r}{when})"

    @property
    def events(self) -> pd.Series | None:
        """The number behind each area's crude rate."""
        if self.events_per is None or self.population is None:
            return None
        return self.outcome * self.population / self.events_per

    @cached_property
    def graph(self) -> Graph | None:
        """Who borders whom, among these units."""
        if self.neighbours is None:
            return None
        order = order_by_content(self.home.to_numpy(), self.outcome.to_numpy())
        edges, coordinates = self.neighbours.graph(self.units[order])
        return Graph(np.unique(np.sort(order[edges]), axis=0), coordinates[np.argsort(order)])

    def __len__(self) -> int:
        return len(self.outcome)

    def covariate_matrix(self) -> pd.DataFrame:
        """X as numbers, with an indicator for each category of a text column."""
        if self.covariates.columns.empty:
            return self.covariates.astype(float)
        return pd.get_dummies(self.covariates, prefix_sep=": ", dtype=float)

    def change(self, policy: Policy) -> tuple[np.ndarray, np.ndarray]:
        """dW and dG = alpha dW under a policy, each (units, exposures)."""
        if not isinstance(policy, Policy):
            raise InputError(f"Expected a policy, such as Shift(sd=0.05), not {policy!r}.")
        change = policy.change(self.places, self._home_sd)
        return change[self.place_rows], self.mapping(change)

    def piles_up(self, policy: Policy) -> bool:
        return isinstance(policy, Policy) and policy.piles_up(self.places, self._home_sd)

    @cached_property
    def _home_sd(self) -> pd.Series:
        return self.home.std()

    @cached_property
    def place_rows(self) -> np.ndarray:
        """Each unit's position among the `places`."""
        return positions(self.units, self.places.index)

    def replace(
        self,
        *,
        time_at_home: ArrayLike | None = None,
        away: ArrayLike | None = None,
        outcome: ArrayLike | None = None,
    ) -> "CrossSection":
        """A copy with another tau, G or Y, for simulations. dG still comes from the flows.

        A Series or frame is matched by id; an array follows the order of `units`.
        """
        given = {"time_at_home": time_at_home, "away": away, "outcome": outcome}
        changes = {
            name: _like(getattr(self, name), values, name)
            for name, values in given.items()
            if values is not None
        }
        data = dataclasses.replace(self, **changes)
        if not data.time_at_home.between(0, 1).all():
            raise InputError("`time_at_home` must lie between 0 and 1.")
        data._check_variation()
        return data

    def subset(self, rows: np.ndarray) -> "CrossSection":
        """The units at some positions. The others remain destinations."""
        own = {name: getattr(self, name) for name in UNIT_FIELDS}
        return dataclasses.replace(
            self,
            **{name: values.iloc[rows] for name, values in own.items() if values is not None},
            mapping=ExposureMapping(self.mapping.alpha[rows], self.mapping.unknown_share[rows]),
            earlier=self.earlier and Exposures(*(values[rows] for values in self.earlier)),
        )

    @property
    def levels(self) -> np.ndarray | None:
        """Each unit's fixed effect, numbered from 0."""
        return pd.factorize(self.region, use_na_sentinel=False)[0] if self.region_effects else None

    def changes_since(self, earlier: "CrossSection") -> "CrossSection":
        """Y and X as changes since another year, for the units in both; section 6.5.

        Exposures stay this year's, since a policy acts on those.
        """
        report = copy.deepcopy(self.join)
        report.require(
            "earlier year", earlier.outcome.notna(), f"no complete row in {earlier.year}"
        )
        units = report.kept
        now, then = (data.covariate_matrix().loc[units] for data in (self, earlier))
        population = None
        if self.population is not None and earlier.population is not None:
            # A change is as noisy as both years together.
            population = 2 / (1 / self.population[units] + 1 / earlier.population[units])
        standard_error = None
        if self.standard_error is not None and earlier.standard_error is not None:
            standard_error = np.hypot(self.standard_error[units], earlier.standard_error[units])
        data = dataclasses.replace(
            self.subset(self.units.get_indexer(units)),
            standard_error=standard_error,
            events_per=None,
            outcome=self.outcome[units] - earlier.outcome[units],
            covariates=now.sub(then, fill_value=0),
            population=population,
            join=report,
            earlier=Exposures(*(t.loc[units].to_numpy() for t in (earlier.home, earlier.away))),
        )
        data._check_variation()
        return data

    def _check_variation(self) -> None:
        if len(self) < 2:
            raise InputError(
                f"{self.description} has {len(self)} usable rows. {self.join.losses()}"
            )
        values = self.home.assign(**{str(self.outcome.name): self.outcome})
        for column in values.columns[~varies(values.to_numpy())]:
            when = "" if self.year is None else f" for {self.year}"
            raise InputError(
                f"{self.files[column]}, column {column!r}: constant. Every row used{when} "
                f"({examples(self.units, 3)}) holds {values[column].iloc[0]:g}."
            )

    def check_identified(self) -> None:
        """Refuse an exposure that the covariates determine: no data could show its effect."""
        home = self.home if self.earlier is None else self.home - self.earlier.home
        free = Regression(self.covariate_matrix().to_numpy(), levels=self.levels).leaves_some_of(
            home.to_numpy()
        )
        for column in self.home.columns[~free]:
            if self.earlier is not None:
                raise InputError(
                    f"{self.files[column]}, column {column!r}: beyond what the covariates explain, "
                    f"it changes alike in every area up to {self.year}. Remove `panel_lags`."
                )
            raise InputError(
                f"{self.files[column]}, column {column!r}: the covariates "
                f"({examples(self.covariates.columns)}) determine this exposure exactly in "
                f"{self.description}, so its effect cannot be told from theirs."
            )

    def shown(self) -> display.Shown:
        return display.facts(
            f"Cross-section: {self.name}" + ("" if self.year is None else f", {self.year}"),
            {
                "Areas": f"{len(self):,} of {self.join.steps[0].kept:,}",
                "Outcome": self.outcome.name,
                "Exposures": ", ".join(self.home.columns),
                "Covariates": ", ".join(self.covariates.columns) or "none",
                "Mean time at home": f"{self.time_at_home.mean():.1%}",
                "Travel to places without exposure": f"{self.mapping.unknown_share.mean():.1%}",
            },
        )


def _like(
    template: pd.Series | pd.DataFrame, values: ArrayLike, name: str
) -> pd.Series | pd.DataFrame:
    if isinstance(values, pd.Series | pd.DataFrame):
        values = values.set_axis(values.index.astype(str)).reindex_like(template)
    array = np.asarray(values, float)
    if array.shape not in ((), template.shape) or not np.isfinite(array).all():
        raise InputError(f"`{name}` needs a finite value for every unit, shaped {template.shape}.")
    replaced = template.copy()
    replaced.iloc[:] = array
    return replaced
