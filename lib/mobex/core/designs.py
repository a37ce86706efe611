"""From a cross-section to the arrays that an estimator is given."""

from typing import Literal

import numpy as np
import pandas as pd

from mobex.core.cross_section import CrossSection
from mobex.estimators.design import TIME_AT_HOME, Design, Exposures
from mobex.estimators.linear import distinct

Mobility = bool | Literal["tau_only"]
MODELS: dict[Mobility, str] = {
    True: "with mobility",
    "tau_only": "time at home only",
    False: "without mobility",
}


def _noise(data: CrossSection) -> np.ndarray | None:
    if data.standard_error is not None and data.standard_error.any():
        # An error of zero, as an area without events may have, would take all the weight.
        errors = data.standard_error
        return errors.clip(lower=errors[errors > 0].min()).to_numpy() ** 2
    return None if data.population is None else 1 / data.population.to_numpy()


def design_of(data: CrossSection, mobility: Mobility, spatial: bool = False) -> Design:
    covariates = data.covariate_matrix()
    # A repeated covariate would get twice its share of the trees' splits.
    covariates = covariates.loc[:, distinct(covariates.to_numpy())]
    columns, names = covariates.to_numpy(), tuple(covariates.columns)
    at_home = data.time_at_home.to_numpy()
    if mobility and data.earlier is None:
        columns, names = np.column_stack([columns, at_home]), (*names, TIME_AT_HOME)

    def state(of: CrossSection) -> Exposures:
        away = of.away.to_numpy()
        return Exposures(of.home.to_numpy(), away if mobility is True else away[:, :0])

    return Design(
        outcome=data.outcome.to_numpy(),
        observed=state(data),
        time_at_home=at_home if mobility is True else np.ones(len(data)),
        covariates=columns,
        noise=_noise(data),
        exposure_names=tuple(data.home.columns),
        covariate_names=names,
        graph=data.graph if spatial else None,
        regions=pd.factorize(data.region)[0] if spatial and data.region is not None else None,
        people=None
        if data.population is None or data.events_per is None
        else data.population.to_numpy() * data.outcome_years / data.events_per,
        earlier=None if data.earlier is None else state(data.earlier),
        levels=data.levels,
    )
