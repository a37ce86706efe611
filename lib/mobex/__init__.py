"""mobex: the health effects of pollution mixtures, at home and wherever people travel."""

from mobex.base.errors import InputError
from mobex.core.caveats import Caveat
from mobex.core.effects import Effect, combine
from mobex.core.fitting import Fit
from mobex.core.models import fit
from mobex.core.policies import Cap, Changes, Scale, Shift, Slope
from mobex.inputs.in_memory import Panel
from mobex.inputs.sections import CrossSection
from mobex.study.records import read_results
from mobex.study.study import Study, load_study
from mobex.workbook.session import open_study

__all__ = [
    "Cap",
    "Caveat",
    "Changes",
    "CrossSection",
    "Effect",
    "Fit",
    "InputError",
    "Panel",
    "Scale",
    "Shift",
    "Slope",
    "Study",
    "combine",
    "fit",
    "load_study",
    "open_study",
    "read_results",
]
