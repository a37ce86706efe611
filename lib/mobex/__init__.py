"""mobex: the health effects of pollution mixtures, at home and wherever people travel."""

from mobex.effects import Effect
from mobex.errors import InputError
from mobex.fitting import Fit, fit
from mobex.policies import Cap, Changes, Scale, Shift
from mobex.study.cross_section import CrossSection
from mobex.study.study import Study, load_study
from mobex.workbook.results import read_results

__all__ = [
    "Cap",
    "Changes",
    "CrossSection",
    "Effect",
    "Fit",
    "InputError",
    "Scale",
    "Shift",
    "Study",
    "fit",
    "load_study",
    "read_results",
]
