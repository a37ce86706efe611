"""A study: its settings and data, and the way in to its stored fits and results."""

import dataclasses
import math
import os
from collections.abc import Mapping, Sequence
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

import pandas as pd

from mobex.base import output, places, wording
from mobex.base.errors import InputError, examples, unknown
from mobex.base.words import span
from mobex.core.cross_section import CrossSection
from mobex.core.fitting import Fit
from mobex.core.models import unsampled
from mobex.core.policies import Policy, Shift, Slope
from mobex.estimators import estimator_class
from mobex.inputs.downloads import fetch
from mobex.inputs.files import Folder
from mobex.inputs.in_memory import Panel
from mobex.inputs.inputs import Inputs, exposure_years
from mobex.inputs.loading import load_inputs
from mobex.inputs.schema import Settings, read_settings
from mobex.inputs.sections import Selection
from mobex.inputs.sizes import require_usable_files
from mobex.inputs.subsets import narrowed
from mobex.inputs.years import why_lacking
from mobex.simulate.files import with_simulated_files
from mobex.simulate.response import TRUE_CAUSES
from mobex.simulate.truth import Truth, mean_truth
from mobex.study import features, folder, journal
from mobex.study.fit_cache import cached_fit
from mobex.study.geography import Geography
from mobex.study.named_policies import NamedPolicy
from mobex.study.outcome_scale import OutcomeScale
from mobex.study.provenance import Provenance
from mobex.study.results import Results
from mobex.study.spreads import mean_yearly_spreads


def load_study(path: str | os.PathLike[str], out: str | os.PathLike[str] | None = None) -> Study:
    """Read a study file and its tables. Fits and results go to `out`, or to outputs/<name>."""
    return Study(places.locate(Path(path)), None if out is None else Path(out))


class Study(output.Summarised):
    settings: Settings
    inputs: Inputs
    years: list[int | None]

    def __init__(self, path: Path, out: Path | None = None) -> None:
        self.path, self.folder = path, path.parent
        self.settings = settings = read_settings(path)
        self.provenance = Provenance(path, settings)
        self.name, self.simulated = settings.name, settings.simulate is not None
        self.estimators, self.exposure_sets = settings.estimators, list(settings.exposures)
        self.out = places.output_folder(self.name, out)
        self.has_own_out = self.out == places.output_folder(self.name, None)
        if self.simulated:
            folder.claim(self)
            self.folder = self.out / "simulated"
            self.settings = settings = with_simulated_files(settings, self.folder)
        downloaded = fetch(settings.downloads, self.folder, self.name) if settings.downloads else {}
        self.files = Folder(self.folder, downloaded)
        require_usable_files(settings, self.files)
        self.provenance.note_files(settings, self.files)
        self.inputs = self._load(settings, TRUE_CAUSES if self.simulated else ())
        self.geography = Geography(settings, self.files, self.inputs, self.out / "fits")
        self.scale, self.results = OutcomeScale.of(settings), Results(self)
        self.years = [self.resolve_year(year) for year in sorted(settings.years or [])]
        self.years = self.years or self.years_with_data
        journal.note("loaded", str(path), self.provenance.identity)
        self._spreads = cache(partial(mean_yearly_spreads, self))
        # Two years' worth: all years at once would fill the memory in a national study.
        self._cross_sections = lru_cache(2 * len(self.exposure_sets))(self.variation)
        self._truths = cache(lambda year: Truth(self.inputs, year, settings.lags))

    def _load(self, settings: Settings, more: Sequence[str] = ()) -> Inputs:
        hashes = self.provenance.input_hashes
        return load_inputs(settings, self.files, self.out / "fits", hashes, more)

    def __fspath__(self) -> str:
        # A notebook's `study` parameter is replaced by the study, and that cell may run twice.
        return str(self.path)

    # What the study holds.

    @cached_property
    def years_with_data(self) -> list[int | None]:
        """The outcome years for which every column has values; [None] without a year column."""
        if not self.settings.columns.year:
            return [None]
        lacking = {y: why_lacking(self.inputs, self.settings, y) for y in self.inputs.table_years}
        if all(lacking.values()):
            raise InputError(f"{self.path.name}: no year has all its data. {lacking[max(lacking)]}")
        return [year for year, reason in lacking.items() if not reason]

    def resolve_year(self, year: int | str | None) -> int | None:
        """The year, checked against the data. None stands for the study's last."""
        if year is None:
            return self.years[-1]
        if not self.settings.columns.year:
            raise InputError(f"{self.path.name} has no `columns.year`, so no year {year}.")
        is_number = str(year).isdecimal()
        if not is_number or int(year) not in self.years_with_data:
            reason = why_lacking(self.inputs, self.settings, int(year)) if is_number else ""
            raise InputError(
                f"{self.path.name}: the year {year} cannot be analysed. {reason} "
                f"Years with data: {examples(self.years_with_data, 40)}."
            )
        return int(year)

    def is_last_year(self, year: int | None) -> bool:
        self.results.depend_on("last year")
        return self.resolve_year(year) == self.years[-1]

    def resolve_estimators(
        self, estimator: str | Sequence[str], needs: features.Needs = ()
    ) -> list[str]:
        """Of a name, a list of names or "all" of the study's own, those that meet some needs."""
        asked = [estimator] if isinstance(estimator, str) else estimator
        names = [name for one in asked for name in (self.estimators if one == "all" else [one])]
        for name in names:
            estimator_class(name)
        return [name for name in dict.fromkeys(names) if not features.unmet(self, needs, name)]

    def has(self, *needs: str) -> bool:
        """Whether it has all of some features, such as "regions"."""
        return not features.unmet(self, needs)

    def lists(self, year: int | None, estimator: str | None) -> bool:
        return year in (None, *self.years) and estimator in (None, *self.estimators)

    def _resolve_set(self, exposures: str | None) -> str:
        if exposures is not None and exposures not in self.exposure_sets:
            raise InputError(unknown("exposure set", exposures, self.exposure_sets))
        return exposures or self.exposure_sets[0]

    def exposure_years(self, year: int | None = None) -> list[int | None]:
        """The years whose exposures count for an outcome year (by default the last)."""
        return exposure_years(self.resolve_year(year), self.settings.lags)

    def label(self, exposure: str) -> str:
        """An exposure's name, with its unit where the study gives one."""
        unit = self.settings.units.get(exposure)
        return f"{self.called(exposure)} ({unit})" if unit else self.called(exposure)

    @property
    def outcome_name(self) -> str:
        return self.settings.outcome.label or self.called(self.settings.columns.outcome)

    @property
    def areas_name(self) -> str:
        """Such as `counties`: the unit column's label."""
        return self.settings.labels.get(self.settings.columns.unit, "areas")

    def called(self, name: str) -> str:
        """What the study's `labels` call a column or an exposure set."""
        return self.settings.labels.get(name, name)

    @property
    def is_spatial(self) -> bool:
        """Whether its fits allow for neighbours, where the estimator can."""
        return self.has("neighbours") and self.settings.spatial is not False

    # Data and policies.

    def selection(
        self,
        year: int | None = None,
        exposures: str | None = None,
        lags: Sequence[int] | None = None,
        **columns: object,
    ) -> Selection:
        """Which areas a year has, and why. `columns` replaces any of the study's."""
        name, own = self._resolve_set(exposures), self.inputs.columns.model_copy(update=columns)
        for column in [own.outcome, *own.covariates]:
            if column not in self.inputs.values:
                complaint = unknown("column", column, self.inputs.values)
                raise InputError(f"{complaint} To have it read, name it in `adjustment_sets`.")
        names, lags = self.settings.exposures[name], lags or self.settings.lags
        year, labels = self.resolve_year(year), self.settings.labels
        return Selection(self.inputs, own, names, name, year, lags, labels)

    def cross_section(self, year: int | None = None, exposures: str | None = None) -> CrossSection:
        """One outcome year (by default the last) and one exposure set (by default the first)."""
        return self._cross_sections(self.resolve_year(year), self._resolve_set(exposures))

    def variation(
        self, year: int | None, exposures: str | None = None, **changes: Any
    ) -> CrossSection:
        """A cross-section with other `lags`, or with other `covariates` or another `outcome`."""
        if "outcome" in changes:
            changes["standard_error"] = None
        return self.selection(year, exposures, **changes).analysed(self.geography.neighbours)

    def within(
        self, where: Mapping[str, object], year: int | None = None, exposures: str | None = None
    ) -> CrossSection:
        """The cross-section of some strata, causes or areas, such as `{"sex": "Female"}`."""
        inputs = self._load(narrowed(self.settings, where))
        selection = dataclasses.replace(self.selection(year, exposures), inputs=inputs)
        return selection.analysed(self.geography.neighbours)

    def panel(
        self, exposures: str | None = None, years: Sequence[int | None] = (), **changes: Any
    ) -> Panel:
        """The study's years, or some others, for one model of all. `changes` are `variation`'s."""
        if not self.settings.columns.year:
            raise InputError(f"{self.path.name} has no `columns.year`, so it has no panel.")
        chosen = sorted({self.resolve_year(year) or 0 for year in years or self.years})
        return Panel.of([self.variation(year, exposures, **changes) for year in chosen])

    def shift(self, exposures: str | None = None, size: float | None = None) -> Shift:
        """`size` (by default `shift_sd`) times each exposure's SD among the analysed areas.

        That SD is the mean of every year's, so that years compare.
        """
        size = self.settings.shift_sd if size is None else size
        sds = self._spreads(self._resolve_set(exposures))["sd"]
        # A probe of the slope, and no real policy, so it may dip below zero in the cleanest places.
        return Shift(by={name: size * sd for name, sd in sds.items()}, floor=-math.inf)

    def ranges(self, exposures: str | None = None) -> pd.Series:
        """The mean of the study's years' interquartile ranges; the SD, where that is zero."""
        self.results.depend_on("years")
        spreads = self._spreads(self._resolve_set(exposures))
        return spreads["iqr"].where(spreads["iqr"] > 0, spreads["sd"])

    def lacks_range(self, exposure: str) -> bool:
        """Whether its interquartile range is zero, as for smoke that few areas ever have."""
        sets = (name for name, own in self.settings.exposures.items() if exposure in own)
        return any(self._spreads(name)["iqr"][exposure] == 0 for name in sets)

    def slope(self, exposures: str | None = None, only: str | None = None) -> Slope:
        """For the amounts that results are quoted for: of a whole set, or of `only` one of it.

        An amount is from `report_per`, or else from `ranges`.
        """
        usual = self.ranges(exposures)
        if only is not None and only not in usual:
            raise InputError(unknown("exposure", only, usual.index))
        names = usual.index if only is None else [only]
        per = {name: self.settings.report_per.get(name, usual[name]) for name in names}
        return Slope(per=per, name="per " + ", ".join(f"{v:.3g} {n}" for n, v in per.items()))

    @cached_property
    def _policies(self) -> dict[str, NamedPolicy]:
        return {name: NamedPolicy(self, name, own) for name, own in self.settings.policies.items()}

    @property
    def policies(self) -> dict[str, NamedPolicy]:
        """The study file's own, by name. A result that never asks for them outlives a change."""
        self.results.depend_on("policies")
        return self._policies

    def policy(self, name: str, year: int | None = None) -> Policy:
        """One of the study file's policies, as it applies in a year (by default the last)."""
        if name not in self.policies:
            raise InputError(unknown("policy", name, self.policies))
        return self.policies[name].in_year(year)

    def region_codes(self, regions: Sequence[str]) -> list[str]:
        """As the tables have them. A region may also be given by its label."""
        codes = self.inputs.latest(str(self.settings.columns.region)).dropna().unique()
        by_label = {self.called(code): code for code in codes} | {code: code for code in codes}
        return [by_label.get(region, region) for region in regions]

    def places_in(
        self, regions: Sequence[str], year: int | None = None, exposures: str | None = None
    ) -> pd.Index:
        """The places of some regions whose exposure is known, for a policy's `where`."""
        self.selection(year, exposures).require_regions_of_omitted()
        places = self.cross_section(year, exposures).places.index
        return places[self.inputs.in_regions(self.region_codes(regions))[places]]

    # Fits and records.

    def options(self, estimator: str) -> dict[str, Any]:
        """What the study passes to `mobex.fit`. `spatial: true` holds wherever it can."""
        spatial = False if self.settings.spatial is False else None
        own = self.settings.options.get(estimator, {})
        return {"seed": self.settings.seed, "spatial": spatial, **own}

    def fit(
        self,
        year: int | None,
        estimator: str,
        exposures: str | None = None,
        *,
        since: int | None = None,
        **options: Any,
    ) -> Fit:
        """`mobex.fit` with the study's seed and options, made once and then read from disk.

        With `since`, an earlier year, the model is of the changes since then. Without, its
        effects carry any doubts that the recorded checks raise about that year.
        """
        data = self.cross_section(year, exposures)
        if since is not None:
            data = data.changes_since(self.cross_section(since, exposures))
        fit = self.fit_to(data, estimator, **options)
        fit.truth = self.truth(data.year)
        if since is None:
            fit.doubts = self.results.doubts(data.year, data.name)
        return fit

    def fit_to(self, data: CrossSection, estimator: str, **options: Any) -> Fit:
        """`fit`, for a panel, or a cross-section of your own making."""
        if not self.has("outcome"):
            raise InputError(
                f"{self.path.name} has no `columns.outcome`, so nothing can be fitted."
            )
        fit = unsampled(data, estimator, **(self.options(estimator) | options))
        if self.simulated and isinstance(data, Panel) and data.files is self.inputs.files:
            fit.truth = partial(mean_truth, self.truth)
        return cached_fit(fit, self.out / "fits")

    def truth(self, year: int | None) -> Truth | None:
        """What gives a policy's true effect, in a simulated study."""
        return self._truths(self.resolve_year(year)) if self.simulated else None

    def record(self, frame: pd.DataFrame, analysis: str | None = None, **parameters: Any) -> None:
        """Store results with the parameters that they came from; effects join effects.csv."""
        self.results.record(frame, analysis, parameters)

    def summary(self) -> output.Output:
        sets = self.settings.exposures.items()
        facts = {
            "Outcome": self.scale.label or "none",
            "Exposures": "; ".join(
                f"{self.called(name)}: {', '.join(map(self.called, own))}" for name, own in sets
            ),
            "Areas in the tables": f"{len(self.inputs.listed):,}",
        }
        if self.settings.columns.year:
            facts["Outcome years"] = span(self.years)
            facts["Exposure lag, years"] = span(self.settings.lags)
        if self.has("outcome"):
            facts["Methods"] = ", ".join(map(wording.with_both_names, self.estimators))
        title = f"Study: {self.name} (simulated data)" if self.simulated else f"Study: {self.name}"
        return output.facts(title, facts)
