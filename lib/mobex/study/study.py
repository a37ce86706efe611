"""A study: its settings and data, and the way in to its stored fits and results."""

import dataclasses
import math
import os
from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from mobex import display
from mobex.digests import code_digest, digest
from mobex.display import span
from mobex.errors import InputError, examples, unknown
from mobex.estimators import estimator_class
from mobex.fitting import Fit, Mobility
from mobex.policies import Policy, Shift
from mobex.simulate.files import with_simulated_files
from mobex.study.cross_section import CrossSection
from mobex.study.downloads import fetch
from mobex.study.files import Folder
from mobex.study.inputs import exposure_years
from mobex.study.loading import cache_path, load_inputs
from mobex.study.named_policies import NamedPolicy
from mobex.study.neighbour_files import read_pairs
from mobex.study.neighbours import ListedNeighbours, Neighbours, ShapeNeighbours
from mobex.study.outcome_scale import OutcomeScale
from mobex.study.schema import read_settings
from mobex.workbook import places
from mobex.workbook.fit_cache import cached_fit
from mobex.workbook.results import Results

if TYPE_CHECKING:
    from geopandas import GeoSeries

# The code that a recorded number can depend on: all but the figures and the report.
CALCULATIONS = ("*.py", "study/**/*.py", "estimators/**/*.py", "analyses/*.py", "simulate/*.py")


def load_study(path: str | os.PathLike[str], out: str | os.PathLike[str] | None = None) -> "Study":
    """Read a study file and its tables. Fits and results go to `out`, or to outputs/<name>."""
    return Study(places.locate(Path(path)), None if out is None else Path(out))


class Study(display.Displayed):
    def __init__(self, path: Path, out: Path | None = None) -> None:
        self.path, self.folder = path, path.parent
        self.settings = self._as_written = read_settings(path)
        self.name, self.simulated = self.settings.name, self.settings.simulate is not None
        self.out = places.output_folder(self.name, out)
        if self.simulated:
            self.folder = self.out / "simulated"
            self.settings = with_simulated_files(self.settings, self.folder)
        settings = self.settings
        downloaded = fetch(settings.downloads, self.folder, self.name) if settings.downloads else {}
        self.files = Folder(self.folder, downloaded)
        self.input_hashes = self.files.hashes(settings)
        self.inputs = load_inputs(settings, self.files, self.out / "fits", self.input_hashes)
        self.scale = OutcomeScale.of(settings)
        self.estimators, self.exposure_sets = settings.estimators, list(settings.exposures)
        self.years = [self.resolve_year(year) for year in sorted(settings.years or [])]
        self.years = self.years or self.years_with_data
        self._sd = cache(self.inputs.sd)
        # Two years' worth: all years at once would fill the memory in a national study.
        self._cross_sections = lru_cache(2 * len(self.exposure_sets))(self._assemble)

    def __fspath__(self) -> str:
        # A notebook's `study` parameter is replaced by the study, and that cell may run twice.
        return str(self.path)

    def has_changed(self) -> bool:
        """Whether the study file or an input now differs from what was loaded."""
        on_disk = read_settings(self.path), self.files.hashes(self.settings)
        return on_disk != (self._as_written, self.input_hashes)

    @cached_property
    def years_with_data(self) -> list[int | None]:
        """The outcome years for which every column has values; [None] without a year column."""
        if not self.settings.columns.year:
            return [None]
        years = [year for year in self.inputs.table_years if not self.lacking(year)]
        if not years:
            last = self.inputs.table_years[-1]
            raise InputError(f"{self.path.name}: no year has all its data. {self.lacking(last)}")
        return list(years)

    def lacking(self, year: int) -> str:
        """Why a year cannot be analysed, or nothing if it can."""
        columns = self.settings.columns
        own = [columns.outcome, columns.standard_error, *columns.covariates, columns.population]
        lagged = [*self.settings.all_exposures, self.inputs.time_at_home_column]
        needed = [(column, year) for column in own]
        needed += [(column, year - lag) for column in lagged for lag in self.settings.lags]
        for column, wanted in needed:
            if column and not self.inputs.has_year(column, wanted):
                because = f" (`exposure_lag` is {span(self.settings.lags)})" * (wanted != year)
                hint = " The table's `fill` can carry it on." * (column in columns.covariates)
                return f"{self.inputs.files[column]} has no {column!r} for {wanted}{because}.{hint}"
        return ""

    def resolve_year(self, year: int | str | None) -> int | None:
        """The year, checked against the data. None stands for the study's last."""
        if year is None:
            return self.years[-1]
        if not self.settings.columns.year:
            raise InputError(f"{self.path.name} has no `columns.year`, so no year {year}.")
        if not str(year).isdecimal() or int(year) not in self.years_with_data:
            reason = self.lacking(int(year)) if str(year).isdecimal() else ""
            raise InputError(
                f"{self.path.name}: the year {year} cannot be analysed. {reason} "
                f"Years with data: {examples(self.years_with_data, 40)}."
            )
        return int(year)

    def resolve_estimators(self, estimator: str) -> list[str]:
        """One estimator, checked, or the study's own for "all"."""
        if estimator == "all":
            return self.estimators
        estimator_class(estimator)
        return [estimator]

    def _resolve_set(self, exposures: str | None) -> str:
        if exposures is not None and exposures not in self.exposure_sets:
            raise InputError(unknown("exposure set", exposures, self.exposure_sets))
        return exposures or self.exposure_sets[0]

    def cross_section(self, year: int | None = None, exposures: str | None = None) -> CrossSection:
        """One outcome year (by default the last) and one exposure set (by default the first)."""
        year, name = self.resolve_year(year), self._resolve_set(exposures)
        return self._cross_sections(name, year)

    def _assemble(self, name: str, year: int | None) -> CrossSection:
        columns = self.settings.exposures[name]
        return CrossSection.from_inputs(
            self.inputs, columns, name, year, self.settings.lags, self.neighbours
        )

    def variation(
        self,
        year: int | None,
        exposures: str | None = None,
        *,
        covariates: Sequence[str] | None = None,
        lags: Sequence[int] | None = None,
        outcome: str | None = None,
    ) -> CrossSection:
        """A cross-section with other lags, or other columns that the study names."""
        changes: dict[str, Any] = {} if covariates is None else {"covariates": list(covariates)}
        changes |= {"outcome": outcome, "standard_error": None} if outcome else {}
        inputs = dataclasses.replace(
            self.inputs, columns=self.inputs.columns.model_copy(update=changes)
        )
        name, lags = self._resolve_set(exposures), lags or self.settings.lags
        return CrossSection.from_inputs(
            inputs,
            self.settings.exposures[name],
            name,
            self.resolve_year(year),
            lags,
            self.neighbours,
        )

    def exposure_years(self, year: int | None = None) -> list[int | None]:
        """The years whose exposures count for an outcome year (by default the last)."""
        return exposure_years(self.resolve_year(year), self.settings.lags)

    def shift(self, exposures: str | None = None, size: float | None = None) -> Shift:
        """`size` (by default `shift_sd`) times each exposure's mean yearly SD, so years compare."""
        names = self.settings.exposures[self._resolve_set(exposures)]
        size = self.settings.shift_sd if size is None else size
        # A probe of the slope, and no real policy, so it may dip below zero in the cleanest places.
        return Shift(by={name: size * self._sd(name) for name in names}, floor=-math.inf)

    @cached_property
    def policies(self) -> dict[str, NamedPolicy]:
        """The study file's own, by name."""
        return {name: NamedPolicy(self, name, own) for name, own in self.settings.policies.items()}

    def policy(self, name: str, year: int | None = None) -> Policy:
        """One of the study file's policies, as it applies in a year (by default the last)."""
        if name not in self.policies:
            raise InputError(unknown("policy", name, self.policies))
        return self.policies[name].in_year(year)

    def label(self, exposure: str) -> str:
        """An exposure's name, with its unit where the study gives one."""
        unit = self.settings.units.get(exposure)
        return f"{exposure} ({unit})" if unit else exposure

    @cached_property
    def geometry(self) -> "GeoSeries | None":
        """The shapes of the units, by id, if the study has any."""
        if self.settings.geometry is None:
            return None
        from mobex.study.geometry import read_geometry

        unit = self.settings.columns.unit
        return read_geometry(self.settings.geometry, self.files, unit, self.inputs.units)

    @cached_property
    def neighbours(self) -> Neighbours | None:
        """From the study's list of neighbours or, without one, from its shapes."""
        if listed := self.settings.neighbours:
            return ListedNeighbours(read_pairs(listed, self.files), self.inputs.units, listed.file)
        if self.settings.geometry is None:
            return None
        units = self.inputs.units.to_numpy(str)
        cache = cache_path("geometry", self.settings, self.files, self.out / "fits", units)
        return ShapeNeighbours(lambda: self.geometry, cache)

    def options(self, estimator: str) -> dict[str, Any]:
        """What the study passes to `mobex.fit`. `spatial: true` holds wherever it can."""
        spatial = False if self.settings.spatial is False else None
        return {
            "seed": self.settings.seed,
            "spatial": spatial,
            **self.settings.options.get(estimator, {}),
        }

    def unfitted(
        self,
        year: int | None,
        estimator: str,
        exposures: str | None = None,
        *,
        since: int | None = None,
        **options: Any,
    ) -> Fit:
        """A model with the study's seed and options, checked against the data."""
        data = self.cross_section(year, exposures)
        if since is not None:
            data = data.changes_since(self.cross_section(since, exposures))
        return Fit(data, estimator, **(self.options(estimator) | options))

    def fit(
        self,
        year: int | None,
        estimator: str,
        exposures: str | None = None,
        *,
        mobility: Mobility = True,
        **options: Any,
    ) -> Fit:
        """`mobex.fit` with the study's seed and options, made once and then read from disk.

        With `since`, an earlier year, the model is of the changes since then.
        """
        model = self.unfitted(year, estimator, exposures, mobility=mobility, **options)
        return cached_fit(model, self.out / "fits")

    def fit_to(self, data: CrossSection, estimator: str, **options: Any) -> Fit:
        """`fit`, for a cross-section of your own making."""
        return cached_fit(
            Fit(data, estimator, **(self.options(estimator) | options)), self.out / "fits"
        )

    def fingerprint(self, year: int | None, with_policies: bool = True) -> str:
        """A hash of what a result depends on; a pooled one depends on the list of years too."""
        return self._fingerprints[year is None, with_policies]

    @cached_property
    def _fingerprints(self) -> dict[tuple[bool, bool], str]:
        plain, found = self.settings.model_copy(update={"policies": {}}), {}
        for pooled, with_policies in product((False, True), repeat=2):
            settings = self.settings if with_policies else plain
            values = settings.model_dump(exclude={"years", "estimators", "credit"})
            hashes = {name: self.input_hashes[name] for name in self.files.parts(settings)}
            more = (self.exposure_sets, self.years if pooled else None, code_digest(CALCULATIONS))
            found[pooled, with_policies] = digest(values, hashes, *more)
        return found

    @property
    def used_policies(self) -> bool:
        """Whether anything has asked for them. If not, its results outlive a change to them."""
        return "policies" in vars(self)

    @property
    def results(self) -> Results:
        """What the notebooks have recorded, as far as it is current."""
        return Results(self)

    def record(self, frame: pd.DataFrame, analysis: str | None = None) -> None:
        """Store a notebook's results, and add those that are effects to effects.csv."""
        self.results.record(frame, analysis)

    def shown(self) -> display.Shown:
        sets = self.settings.exposures.items()
        facts = {
            "Outcome": self.scale.label,
            "Exposures": "; ".join(f"{name}: {', '.join(columns)}" for name, columns in sets),
            "Areas in the tables": f"{len(self.inputs.units):,}",
        }
        if self.settings.columns.year:
            facts["Outcome years"] = span(self.years)
            facts["Exposure lag, years"] = span(self.settings.lags)
        facts["Estimators"] = ", ".join(self.estimators)
        return display.facts(f"Study: {self.name}" + " (simulated data)" * self.simulated, facts)
