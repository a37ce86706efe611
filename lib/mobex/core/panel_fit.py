"""A fit to all of a panel's years, by one of its three comparisons."""

import dataclasses
from typing import Any
from weakref import WeakKeyDictionary

import pandas as pd
import xarray as xr

from mobex.base.errors import InputError, UnsupportedComparisonError, unknown
from mobex.core import positivity, sampling
from mobex.core.caveats import Caveat
from mobex.core.contrasts import Part
from mobex.core.cross_section import CrossSection
from mobex.core.designs import design_of
from mobex.core.fitting import Fit
from mobex.core.panel import COMPARISONS, Panel
from mobex.core.policies import Policy, Shift, Slope
from mobex.estimators import estimator_class
from mobex.estimators.basis.panel import PanelBasis
from mobex.estimators.design import Design

# The latest of each panel, which its three comparisons share.
_designs: WeakKeyDictionary[Panel, tuple[object, Design]] = WeakKeyDictionary()


class PanelFit(Fit):
    """Its effects are means over all areas and years."""

    data: Panel
    model: PanelBasis

    def __init__(self, data: Panel, estimator: str, comparison: Any = None, **others: Any) -> None:
        if "panel" not in estimator_class(estimator).can:
            raise InputError(f"`{estimator}` cannot fit all years in one model. Use `basis`.")
        if comparison is None:
            raise InputError(f"A panel needs a `comparison`: {', '.join(COMPARISONS)}.")
        if not isinstance(comparison, str) or comparison not in COMPARISONS:
            raise InputError(unknown("comparison", comparison, COMPARISONS))
        self.comparison = comparison
        if not others.get("variant"):
            is_tau_only = others.get("mobility") == "tau_only"
            others["variant"] = f"{comparison}, tau_only" if is_tau_only else comparison
        super().__init__(data, estimator, **others)

    def _design(self) -> Design:
        model, known = (self.mobility, self.spatial), _designs.get(self.data)
        if known is None or known[0] != model:
            design = design_of(self.data, *model)
            known = _designs[self.data] = (
                model,
                dataclasses.replace(design, years=self.data.layout()),
            )
        return dataclasses.replace(known[1], comparison=self.comparison)

    def _check_support(self) -> None:
        if reason := self.model.why_unsupported(self.data.called):
            start = f"{self.data.description} cannot support the comparison `{self.comparison}`"
            raise UnsupportedComparisonError(f"{start}: {reason}.", reason=reason)

    def _sampled(self) -> xr.DataTree:
        return sampling.until_converged(self.model, self.model.monitored)

    def _caveats_of_data(self, policy: Policy, part: Part) -> tuple[Caveat, ...]:
        """The policy is judged in the last year that it changes."""
        last = self.data.sections[-1]
        if not isinstance(policy, Shift):
            last = list(self.data.changed_by(policy))[-1]
        own = positivity.caveats(last, policy, part, self.mobility)
        return (*(caveat for caveat in own if caveat not in last.caveats), *self.data.caveats)

    def unit_effects(
        self, policy: Policy | Slope, part: Part = "total", among: CrossSection | None = None
    ) -> pd.DataFrame:
        """Each area's own effect, as the mean over its years."""
        if among is not None:
            raise InputError("A panel gives effects for its own areas only.")
        if isinstance(policy, Slope):
            probe, multiple = self.probe(policy)
            return multiple * self.unit_effects(probe, part)
        found = self.model.area_changes(self.trace, self.contrast(policy, part))
        return pd.DataFrame(dict(zip(("estimate", "sd"), found, strict=True)), self.data.areas)
