"""The words for each caveat and estimator. Changing them outdates no recorded result."""

from typing import NamedTuple


class Wording(NamedTuple):
    brief: str
    more: str = ""
    casts_doubt: bool = True


WORDING = {
    "note": Wording("{text}"),
    "refused": Wording("{reason}"),
    # Of the data.
    "larger_areas": Wording(
        "only areas of at least {people:,.0f} people",
        ": small counts are suppressed, so areas are chosen by size and not by their count",
        casts_doubt=False,
    ),
    "selected_on_outcome": Wording(
        "suppressed areas are left out",
        ": that selects on the outcome, and no size of population was found that avoids it",
    ),
    "more_events_than_people": Wording(
        "more events than people",
        ": in {share:.1%} of areas; check the population, and `outcome.per`",
        casts_doubt=False,
    ),
    "few_events": Wording("too few events", ": fewer than {areas} areas have any"),
    # Of the policy.
    "not_identified": Wording(
        "not identified",
        ": the covariates fix a combination of {exposures}, as a total fixes its components, "
        "so the data cannot show what this change to them would do",
    ),
    "extrapolates": Wording("extrapolates", ": {share:.0%} of {of} beyond the data"),
    # Of the estimator.
    "not_converged": Wording("not converged", " (R-hat {r_hat:.3f}, ESS {ess:.0f})"),
    "linear_balance": Wording("only linear features could be balanced"),
    "few_weighted_areas": Wording("the weights rest on about {areas:.0f} areas"),
    "one_curve": Wording("assumes one curve for all groups"),
    "no_bound": Wording(
        "like {covariate}",
        ": a confounder that strong could account for all that is left of the exposures",
    ),
    # From other estimates.
    "opposite_sign": Wording("a simpler model gives the opposite sign", ": {models}"),
    "specifications_disagree": Wording("specifications disagree in sign", ": {choices}"),
    "placebo_failed": Wording("a placebo is not null", ": {choices}"),
    "no_spatial_check": Wording(
        "an important check is missing", ": allowing for neighbours or regions"
    ),
    "years_disagree": Wording("the years disagree in sign"),
    "unchecked": Wording("other specifications not tried"),
}


class Introduction(NamedTuple):
    name: str
    line: str


ESTIMATORS = {
    "basis": Introduction(
        "Bayesian regression", "a line or a smooth curve for each pollutant, at home and away"
    ),
    "bart": Introduction(
        "regression trees", "many small trees, which find curves and interactions by themselves"
    ),
    "ipw": Introduction("weighting", "areas are reweighted until they resemble the shifted ones"),
    "dr": Introduction("doubly robust", "weighting joined to a regression, and right if either is"),
    "pymc": Introduction(
        "regression in PyMC", "the Bayesian regression, sampled by other software"
    ),
    "pymc-bart": Introduction("trees in PyMC", "the model of trees, sampled by other software"),
}


def with_both_names(estimator: str) -> str:
    """Such as `weighting (ipw)`."""
    return f"{ESTIMATORS[estimator].name} ({estimator})" if estimator in ESTIMATORS else estimator
