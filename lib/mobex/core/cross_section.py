"""One year's units, with everything that a fit needs."""

import copy
import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Protocol, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mobex.base import output
from mobex.base.errors import InputError, examples
from mobex.base.ids import positions
from mobex.core.caveats import Caveat, in_words
from mobex.core.join_report import JoinReport
from mobex.core.mobility import ExposureMapping
from mobex.core.policies import Policy
from mobex.estimators.design import Graph, distinct_pairs, order_by_content
from mobex.estimators.linear import Regression, varies

# With events in fewer areas than this, no interval that rests on a mean can be trusted.
FEWEST_AREAS_WITH_EVENTS = 11
# Nothing in a report rests on fewer. Medicare's rule, the strictest in use, hides 1 to 10.
FEWEST_SHOWN = 11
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


class Neighbours(Protocol):
    def graph(self, units: pd.Index) -> Graph:
        """The graph among some units, by their positions."""


def graph_of(neighbours: Neighbours | None, home: pd.DataFrame, outcome: pd.Series) -> Graph | None:
    if neighbours is None:
        return None
    order = order_by_content(home.to_numpy(), outcome.to_numpy())
    edges, coordinates, mapped = neighbours.graph(outcome.index[order])
    back = np.argsort(order)
    return Graph(distinct_pairs(order[edges]), coordinates[back], mapped[back])


@dataclass(frozen=True, eq=False, repr=False)
class CrossSection(output.Summarised):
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
    rate_per: float | None = None  # the same for any rate, crude or adjusted
    outcome_years: float = 1  # over which a yearly rate's events were counted
    region_effects: bool = False  # whether `basis` gives each region a level of its own
    earlier: CrossSection | None = None  # of the same units, if Y and X are changes since then
    selection: tuple[Caveat, ...] = ()  # on how the areas came to be chosen
    labels: Mapping[str, str] = field(default_factory=dict)  # what a reader calls each column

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

    @property
    def averages(self) -> list[Literal["units", "people"]]:
        """The averages that the data allow."""
        return ["units"] if self.population is None else ["units", "people"]

    @cached_property
    def caveats(self) -> tuple[Caveat, ...]:
        """Those that hold for every estimate from these data."""
        found = list(self.selection)
        if self.earlier is not None:
            return tuple(found)
        if self.rate_per and (share := float((self.outcome > self.rate_per).mean())):
            found.append(Caveat("more_events_than_people", {"share": share}))
        if np.count_nonzero(self.outcome) < min(FEWEST_AREAS_WITH_EVENTS, len(self)):
            found.append(Caveat("few_events", {"areas": FEWEST_AREAS_WITH_EVENTS}))
        return tuple(found)

    @cached_property
    def graph(self) -> Graph | None:
        """Who borders whom, among these units."""
        return graph_of(self.neighbours, self.home, self.outcome)

    def __len__(self) -> int:
        return len(self.outcome)

    def behind(self, rows: np.ndarray | slice = slice(None)) -> dict[str, float]:
        """What a summary of some units' outcomes rests on: those that are not zero, and people."""
        people = np.inf if self.population is None else self.population.to_numpy()[rows].sum()
        contributors = int(np.count_nonzero(self.outcome.to_numpy()[rows]))
        return {"contributors": contributors, "people": people}

    def covariate_matrix(self) -> pd.DataFrame:
        """X as numbers, with an indicator for each category of a text column."""
        if self.covariates.columns.empty:
            return self.covariates.astype(float)
        return pd.get_dummies(self.covariates, prefix_sep=": ", dtype=float).astype(float)

    def change(self, policy: Policy, sd: pd.Series | None = None) -> tuple[np.ndarray, np.ndarray]:
        """dW and dG = alpha dW under a policy, each (units, exposures). `sd` is by default W's."""
        if not isinstance(policy, Policy):
            raise InputError(f"Expected a policy, such as Shift(sd=0.05), not {policy!r}.")
        change = policy.change(self.places, self.home_sd if sd is None else sd)
        return change[self.place_rows], self.mapping(change)

    def piles_up(self, policy: Policy) -> bool:
        return isinstance(policy, Policy) and policy.piles_up(self.places, self.home_sd)

    @cached_property
    def home_sd(self) -> pd.Series:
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
        exposures: ArrayLike | None = None,
        covariates: pd.DataFrame | None = None,
    ) -> Self:
        """A copy with another tau, G, Y, W or X. dG still comes from the flows.

        A Series or frame is matched by id; an array follows the order of `units`. G follows new
        `exposures` unless `away` is given, and so a frame of them may hold destinations too.
        `covariates` takes the place of all of X, and may have other columns.
        """
        given = {"time_at_home": time_at_home, "away": away, "outcome": outcome}
        changes = {} if exposures is None else self._with_exposures(exposures)
        changes |= {
            name: _like(getattr(self, name), values, name)
            for name, values in given.items()
            if values is not None
        }
        if covariates is not None:
            changes["covariates"] = _covariates_of(self.units, covariates)
        data = dataclasses.replace(self, **changes)
        if not data.time_at_home.between(0, 1).all():
            raise InputError("`time_at_home` must lie between 0 and 1.")
        data.check_variation()
        return data

    def _with_exposures(self, exposures: ArrayLike) -> dict[str, pd.DataFrame]:
        places = self.places.copy()
        if isinstance(exposures, pd.DataFrame):
            given = places[places.index.isin(exposures.index.astype(str))]
            places.loc[given.index] = _like(given, exposures, "exposures")
        places.loc[self.units] = home = _like(self.home, exposures, "exposures")
        away = pd.DataFrame(self.mapping(places.to_numpy()), self.units, home.columns)
        return {"places": places, "home": home, "away": away}

    def subset(self, rows: np.ndarray) -> Self:
        """The units at some positions. The others remain destinations."""
        own = {name: getattr(self, name) for name in UNIT_FIELDS}
        rows = np.arange(len(self))[rows]
        return dataclasses.replace(
            self,
            **{name: values.iloc[rows] for name, values in own.items() if values is not None},
            mapping=self.mapping.of_rows(rows),
            earlier=None if self.earlier is None else self.earlier.subset(rows),
        )

    @property
    def levels(self) -> np.ndarray | None:
        """Each unit's fixed effect, numbered from 0."""
        return pd.factorize(self.region, use_na_sentinel=False)[0] if self.region_effects else None

    def changes_since(self, earlier: CrossSection) -> Self:
        """Y and X as changes since another year, for the units in both; section 6.5.

        Exposures stay this year's, since a policy acts on those.
        """
        report = copy.deepcopy(self.join)
        report.require(
            "earlier year", earlier.outcome.notna(), f"no complete row in {earlier.year}"
        )
        units = report.kept.intersection(self.units, sort=False)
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
            earlier=earlier.subset(earlier.units.get_indexer(units)),
            selection=(*self.caveats, *earlier.caveats),
        )
        data.check_variation()
        return data

    def check_variation(self) -> None:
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

    @cached_property
    def unexplained_home(self) -> np.ndarray:
        """What the covariates leave of each exposure at home, or of its change, in SDs of that."""
        home = (self.home if self.earlier is None else self.home - self.earlier.home).to_numpy()
        regression = Regression(self.covariate_matrix().to_numpy(), levels=self.levels)
        return regression.weighted_residuals(home) / np.where(
            varies(home), home.std(axis=0), np.inf
        )

    def check_identified(self) -> None:
        """Refuse an exposure that the covariates determine: no data could show its effect."""
        free = self.unexplained_home.std(axis=0) > 1e-6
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

    @property
    def travel_without_exposure(self) -> str:
        """The share of time away that is spent where no exposure is known, in words."""
        share = self.mapping.unknown_share.mean()
        if not self.mapping.is_closed:
            return f"{share:.1%}"
        unknown = "cannot tell, since the flows hold only the study's own areas"
        return f"{share:.1%} or more; {unknown}" if share else unknown

    def called(self, name: object) -> str:
        return self.labels.get(str(name), str(name))

    def _variables(self) -> dict[str, str]:
        has_outcome = self.outcome.name not in self.home
        return {
            "Outcome column": self.called(self.outcome.name) if has_outcome else "none",
            "Exposures": ", ".join(map(self.called, self.home)),
            "Covariates": ", ".join(map(self.called, self.covariates)) or "none",
        }

    def summary(self) -> output.Output:
        facts = {
            "Areas": f"{len(self):,} of {len(self.join.kept) + len(self.join.left_out):,}",
            **self._variables(),
            "Mean time at home": f"{self.time_at_home.mean():.1%}",
            "Travel to places without exposure": self.travel_without_exposure,
        }
        if self.caveats:
            facts["Warning"] = in_words(self.caveats)
        when = "" if self.year is None else f", {self.year}"
        return output.facts(f"Cross-section: {self.called(self.name)}{when}", facts)


def _covariates_of(units: pd.Index, covariates: pd.DataFrame) -> pd.DataFrame:
    frame = pd.DataFrame(covariates)
    frame = frame.set_axis(frame.index.astype(str)).reindex(units).rename(columns=str)
    if frame.isna().any(axis=None) or frame.isin([np.inf, -np.inf]).any(axis=None):
        raise InputError("`covariates` needs a frame by id, with a finite value for every unit.")
    return frame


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
