"""`mobex.fit`: one call for every estimator, on one year or on all."""

from typing import Any

from mobex.base.errors import InputError
from mobex.core.cross_section import CrossSection
from mobex.core.designs import Mobility
from mobex.core.fitting import Fit
from mobex.core.panel import Panel


def fit(
    data: CrossSection,
    estimator: str,
    *,
    mobility: Mobility = True,
    spatial: bool | None = None,
    seed: int = 1,
    variant: str | None = None,
    **options: object,
) -> Fit:
    """Fit an estimator to a cross-section, or to a panel. No file is read or written.

    `mobility=False` drops exposure away (G) and time at home (tau); `"tau_only"` keeps tau as a
    covariate. `spatial=None` allows for spatial correlation when neighbours are known and the
    estimator can. Unless `iterations` is given, chains that have not converged run longer.
    `variant` names a model of your own in its rows of effects. A panel needs a `comparison`:
    "between", "long_run" or "year_to_year".
    """
    return unsampled(
        data, estimator, mobility=mobility, spatial=spatial, seed=seed, variant=variant, **options
    ).sample()


def unsampled(data: CrossSection, estimator: str, **arguments: Any) -> Fit:
    if isinstance(data, Panel):
        # Here, so that importing mobex does not wait for the compiler.
        from mobex.core.panel_fit import PanelFit

        return PanelFit(data, estimator, **arguments)
    if arguments.pop("comparison", None) is not None:
        raise InputError("`comparison` needs a panel, such as study.panel(), and not one year.")
    return Fit(data, estimator, **arguments)
