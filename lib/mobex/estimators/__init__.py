"""The estimators, by name. They take arrays and give numbers: no files, no plots."""

from collections.abc import Mapping
from importlib import import_module

from mobex.base.errors import InputError, unknown
from mobex.base.validation import validated
from mobex.estimators.options import Options
from mobex.estimators.protocols import Estimator

# Imported on first use, so that nobody waits for an estimator that they do not call.
REGISTRY = {
    "basis": "mobex.estimators.basis.model:BasisModel",
    "bart": "mobex.estimators.bart.model:BartModel",
    "ipw": "mobex.estimators.ipw:Ipw",
    "dr": "mobex.estimators.doubly_robust:DoublyRobust",
    "pymc": "mobex.estimators.pymc_basis:PymcBasis",
    "pymc-bart": "mobex.estimators.pymc_trees:PymcBart",
}


def estimator_class(name: str) -> type[Estimator]:
    if name not in REGISTRY:
        raise InputError(unknown("estimator", name, REGISTRY))
    module, attribute = REGISTRY[name].split(":")
    return getattr(import_module(module), attribute)


def parse_options(name: str, options: Mapping[str, object]) -> Options:
    """An estimator's options, checked; one that does not apply to it is an error."""
    return validated(estimator_class(name).options_class, options, f"options of {name}")
