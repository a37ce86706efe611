"""A fitted estimator, and the effects that it gives."""

import dataclasses
from collections.abc import Callable, Sequence
from itertools import product
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr

from mobex.base import output, progress
from mobex.base.digests import digest
from mobex.base.errors import InputError, UnsupportedShiftError, unknown
from mobex.core import contrasts, effects, positivity, ratios, sampling
from mobex.core.caveats import Caveat, in_words
from mobex.core.contrasts import Average, Part
from mobex.core.cross_section import CrossSection
from mobex.core.designs import MODELS, Mobility, design_of
from mobex.core.effects import Effect, Row
from mobex.core.policies import Policy, Shift, Slope
from mobex.core.subgroups import Subgroups
from mobex.estimators import estimator_class, parse_options
from mobex.estimators.design import TIME_AT_HOME, Areas, Contrast, Design, Exposures
from mobex.estimators.protocols import SPARE_ROWS, OutcomeModel, WeightingEstimator, Weights


class Fit:
    """An estimator on one cross-section. It answers any policy without being fitted again."""

    def __init__(
        self,
        data: CrossSection,
        estimator: str,
        *,
        mobility: Mobility = True,
        spatial: bool | None = None,
        seed: int = 1,
        variant: str | None = None,
        **options: object,
    ) -> None:
        """Check that the model can be fitted; `sample` then fits it."""
        if mobility not in MODELS:
            raise InputError(unknown("value of mobility", mobility, MODELS))
        kind = estimator_class(estimator)
        self.can = kind.can
        if spatial not in (None, True, False):
            raise InputError(unknown("value of spatial", spatial, [None, True, False]))
        if spatial and "spatial" not in self.can:
            raise InputError(
                f"`{estimator}` has no spatial effects; leave `spatial` unset or false."
            )
        if spatial and data.neighbours is None:
            raise InputError("`spatial=True` needs `neighbours`, or a study with `geometry`.")
        if data.region_effects and ("region_effects" not in self.can or spatial is not False):
            raise InputError(
                "Region effects need an estimator such as `basis`, with `spatial=False`."
            )
        if data.earlier is not None and "changes" not in self.can:
            raise InputError(
                f"`{estimator}` cannot fit the changes between two years. Use `basis`."
            )
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise InputError(f"`seed` must be a whole number from 0 up, not {seed!r}.")
        self.data, self.estimator, self.seed = data, estimator, int(seed)
        self.spatial = spatial in (None, True) and "spatial" in self.can and bool(data.neighbours)
        self.mobility: Mobility = mobility if mobility == "tau_only" else bool(mobility)
        self.variant = variant or ("tau_only" if mobility == "tau_only" else "main")
        # A study adds what its other estimates say against this one and, if simulated, the truth.
        self.doubts: tuple[Caveat, ...] = ()
        self.truth: Callable[[CrossSection, Policy, Part, Average, np.ndarray], float] | None = None
        self._checked: tuple[Policy | None, dict[Part, tuple[Caveat, ...]]] = None, {}
        self.options = parse_options(estimator, options)
        self.design = self._design()
        self.model = kind.create(self.design, self.options, self.seed)
        self.trace = xr.DataTree()
        self._check_support()

    def _design(self) -> Design:
        return design_of(self.data, self.mobility, self.spatial)

    def _check_support(self) -> None:
        data, estimator = self.data, self.estimator
        levels = 0 if self.design.levels is None else self.design.levels.max()
        if len(data) < (needed := self.model.column_count() + SPARE_ROWS + levels):
            raise InputError(
                f"{data.description} has {len(data)} usable rows, and `{estimator}` needs at least "
                f"{needed} for these exposures and covariates. {data.join.losses()}"
            )
        data.check_identified()

    @property
    def title(self) -> str:
        """Such as `bart: mixture, with mobility`."""
        model = MODELS[self.mobility] if self.variant in ("main", "tau_only") else self.variant
        return f"{self.estimator}: {self.data.name}, {model}"

    @property
    def is_sampled(self) -> bool:
        """Whether its effects have posterior draws."""
        return isinstance(self.model, OutcomeModel)

    @property
    def posterior(self) -> xr.Dataset:
        """The draws, for ArviZ; `omega` is the total effect of Shift(sd=0.05)."""
        _ = self._outcome_model
        return self.trace["posterior"].to_dataset()

    @property
    def _outcome_model(self) -> OutcomeModel:
        if not isinstance(self.model, OutcomeModel):
            raise InputError(f"`{self.estimator}` is a weighting estimator, and has no draws.")
        return self.model

    @property
    def units(self) -> pd.DataFrame:
        """By unit: the mean `residual` and `spatial_effect`, and the precision `weight`."""
        if "units" not in self.trace:
            raise InputError(f"`{self.estimator}` keeps no residuals.")
        return self.trace["units"].to_dataset().to_dataframe().set_axis(self.data.units)

    @property
    def storable(self) -> bool:
        return isinstance(self.model, OutcomeModel) and self.model.storable

    def key(self) -> str:
        """A hash of everything that the draws depend on."""
        settings = (self.estimator, self.options.model_dump(), self.seed)
        return digest(self.design.digest(), *settings, sampling.sampler_digest())

    def sample(self) -> Fit:
        if self.is_sampled:
            progress.task.set(self.title)
            self.trace = self._sampled()
        return self

    def _sampled(self) -> xr.DataTree:
        return sampling.of_cross_section(self._outcome_model, self.data)

    def effect(
        self,
        policy: Policy | Slope,
        part: Part = "total",
        average: Average = "units",
        baseline: Literal["model", "observed"] = "model",
    ) -> Effect:
        """The policy's effect on the mean outcome of all units, or of all people.

        `baseline="observed"` is the paper's printed form, which subtracts the observed outcome in
        place of the model's. That adds the mean residual, and much noise with it.
        """
        if baseline not in ("model", "observed"):
            raise InputError(unknown("baseline", baseline, ["model", "observed"]))
        effect = self.group_effect(policy, np.arange(len(self.data)), part, average)
        if baseline == "model":
            return effect
        plain = (
            self.is_sampled
            and "mean_residual" in self.posterior
            and np.ptp(self.units["weight"]) == 0
        )
        if not plain or (part, average) != ("total", "units") or isinstance(policy, Slope):
            raise InputError(
                '`baseline="observed"` applies to a policy\'s total effect over units, from '
                "`basis` or `bart` with `precision_weights=False` and `spatial=False`."
            )
        draws = effect.by_chain - self.posterior["mean_residual"].to_numpy()
        printed = Effect.from_draws(draws, effect.n).with_caveats(effect.caveats)
        return dataclasses.replace(printed, truth=effect.truth)

    def effects(
        self,
        policy: Policy | Slope,
        by: pd.Series | None = None,
        part: Part | Sequence[Part] = "total",
        average: Average | Sequence[Average] = "units",
    ) -> pd.DataFrame:
        """A row for each group, part and average, in the columns of effects.csv.

        `by` labels the units, and is indexed by their ids. The policy always acts everywhere.
        A shift that a weighting estimator refuses leaves empty numbers, and the reason.
        """
        parts = [part] if isinstance(part, str) else part
        averages = [average] if isinstance(average, str) else average
        groups = Subgroups(self, contrasts.group_rows(self.data, by))
        found = {asked: groups.effects(policy, *asked) for asked in product(parts, averages)}
        return effects.frame(
            self.row(own[name], policy=policy.name, group=name, part=asked[0], average=asked[1])
            for name in groups.members
            for asked, own in found.items()
        )

    def group_effect(
        self,
        policy: Policy | Slope,
        rows: np.ndarray,
        part: Part = "total",
        average: Average = "units",
    ) -> Effect:
        """The effect on the units at some positions, which get no slopes of their own."""
        if isinstance(policy, Slope):
            probe, multiple = self.probe(policy)
            step = self.group_effect(probe, rows, part, average)
            return step.mapped(lambda change: multiple * change)
        effect = self.estimate(self.contrast(policy, part, average, rows))
        if self.truth is not None:
            truth = self.truth(self.data, policy, part, average, rows)
            effect = dataclasses.replace(effect, truth=truth)
        return effect.with_caveats(self.caveats(policy, part))

    def caveats(self, policy: Policy | Slope, part: Part = "total") -> tuple[Caveat, ...]:
        """Those that hold for any estimate of a policy's effect from this fit."""
        if isinstance(policy, Slope):
            policy = self.probe(policy)[0]
        # A table asks about one policy for each of its groups and averages.
        if policy is not self._checked[0]:
            self._checked = policy, {}
        by_part = self._checked[1]
        if part not in by_part:
            by_part[part] = self._caveats_of_data(policy, part)
        return (*by_part[part], *self.doubts)

    def _caveats_of_data(self, policy: Policy, part: Part) -> tuple[Caveat, ...]:
        return positivity.caveats(self.data, policy, part, self.mobility)

    def rate_ratio(
        self, policy: Policy | Slope, part: Part = "total", average: Average | None = None
    ) -> Effect:
        """The mean rate under a policy over that without it: over people, if their number is known.

        That of a slope compounds, so that the ratio per 10 is the tenth power of that per 1.
        """
        return ratios.rate_ratio(self, policy, part, average or self.data.averages[-1])

    def probe(self, slope: Slope) -> tuple[Shift, float]:
        """The small shift over which this model takes a slope, and how many of those it is."""
        return slope.probe(self.data.home, self.model.slope_step)

    @property
    def gives_ratios(self) -> bool:
        """Whether ratios are the model's own scale, as in a model of counts."""
        return isinstance(self.model, OutcomeModel) and self.model.gives_ratios

    def rate_ratios(self, policy: Policy | Slope) -> pd.DataFrame:
        """`rate_ratio` of the total effect, in the columns of effects.csv."""
        labels = {"policy": policy.name, "average": self.data.averages[-1], "scale": "ratio"}
        return effects.frame([self.row(self.rate_ratio(policy), **labels)])

    def unit_effects(
        self, policy: Policy | Slope, part: Part = "total", among: CrossSection | None = None
    ) -> pd.DataFrame:
        """Each unit's own effect: its posterior mean, the `estimate`, and its `sd`.

        `among` may hold areas that were not fitted. Their missing covariates are set to the mean.
        """
        if isinstance(policy, Slope):
            probe, multiple = self.probe(policy)
            return multiple * self.unit_effects(probe, part, among)
        data = self.data if among is None else among
        changes = data.change(policy, self.data.home.std())
        before, after, *_ = contrasts.contrast_from(
            data, changes, part, with_away=self.design.has_away
        )
        mean, square = self._outcome_model.unit_changes(self.trace, self.areas(data, before, after))
        sd = np.sqrt((square - mean**2).clip(min=0))
        return pd.DataFrame({"estimate": mean, "sd": sd}, data.units)

    def areas(self, data: CrossSection, before: Exposures, after: Exposures) -> Areas:
        """Any cross-section's units in two states, with the columns that this model has."""
        names, fitted = list(self.design.covariate_names), self.design.covariates
        covariates = data.covariate_matrix().assign(**{TIME_AT_HOME: data.time_at_home})
        covariates = covariates.reindex(columns=names)
        for name, categories in data.covariates.select_dtypes(exclude="number").items():
            indicators = [one for one in names if one.startswith(f"{name}: ")]
            covariates[indicators] = covariates[indicators].fillna(0).mask(categories.isna())
        values = covariates.to_numpy()
        at_home = data.time_at_home.to_numpy() if self.design.has_away else np.ones(len(data))
        return Areas(
            before, after, at_home, np.where(np.isnan(values), fitted.mean(axis=0), values)
        )

    def weights(self, policy: Policy) -> Weights:
        """A weighting estimator's weights for the policy, in the order of `data.units`."""
        if not isinstance(self.model, WeightingEstimator):
            raise InputError(
                f"`{self.estimator}` models the outcome, and has no balancing weights."
            )
        return self.model.weights(self.contrast(policy))

    def row(self, effect: Effect, **labels: object) -> Row:
        """An effect of this fit as a row of effects.csv, with any labels beyond the usual."""
        own = {
            "year": self.data.year,
            "estimator": self.estimator,
            "exposures": self.data.name,
            "mobility": self.mobility is True,
            "spatial": self.spatial,
            "variant": self.variant,
        }
        if self.data.earlier is not None and self.data.year and self.data.earlier.year:
            own["lag"] = self.data.year - self.data.earlier.year
        return effect.row(**(own | labels))

    def contrast(
        self,
        policy: Policy,
        part: Part = "total",
        average: Average = "units",
        rows: np.ndarray | None = None,
    ) -> Contrast:
        """The two states of the world that an effect compares, as this model sees them."""
        if not self.is_sampled and self.data.piles_up(policy):
            raise UnsupportedShiftError(
                f"`{self.estimator}` cannot weigh a cap or a floor: it puts many areas at one "
                "level, so there is no ratio of densities. Use `basis` or `bart`."
            )
        return contrasts.contrast(self.data, policy, part, average, rows, self.design.has_away)

    def estimate(self, contrast: Contrast) -> Effect:
        """Of any contrast, with no caveats but the estimator's own."""
        if isinstance(self.model, OutcomeModel):
            draws = self.model.contrast(self.trace, contrast)
            return Effect.from_draws(draws, len(contrast.rows), "reuse" in self.can)
        assert isinstance(self.model, WeightingEstimator)
        return Effect.from_influence(self.model.contrast(contrast), len(contrast.rows))

    def __repr__(self) -> str:
        return f"<Fit {self.estimator}, {MODELS[self.mobility]}, {len(self.data):,} units>"

    def _repr_html_(self) -> str:
        facts = {"Model": MODELS[self.mobility], "Areas": f"{len(self.data):,}"}
        facts["Neighbours"] = "allowed for" if self.spatial else "taken as independent"
        if self.is_sampled:
            chains, draws = self.posterior["sigma"].shape
            iterations = self.posterior.attrs.get("iterations", draws)
            facts["Chains"] = f"{chains}, each with {draws:,} draws from {iterations:,} iterations"
        if caveats := self.caveats(sampling.MONITORED):
            facts["Warning"] = in_words(caveats)
        return output.facts(f"Fit: {self.estimator}", facts).html
