"""mobex's own samplers against PyMC's, on the study's last year (notebook A3)."""

import numpy as np
import pandas as pd

from mobex import display, effects
from mobex.analyses import findings
from mobex.simulate.truth import true_effect
from mobex.study.study import Study

PAIRS = {"basis": "pymc", "bart": "pymc-bart"}


def estimate(study: Study) -> pd.DataFrame:
    """The headline effect by each, without spatial effects, which the PyMC estimators lack."""
    shift, year = study.shift(), study.years[-1]
    frames = [
        study.fit(year, name, spatial=False)
        .effects(shift)
        .assign(**true_effect(study, year, shift))
        for pair in PAIRS.items()
        for name in pair
    ]
    return effects.combined(frames, "cross_check")


def describe(study: Study, check: pd.DataFrame) -> display.Shown:
    rows = check.set_index("estimator")
    ours, theirs = rows.loc["basis"], rows.loc["pymc"]
    gap = abs(ours["estimate"] - theirs["estimate"])
    error = np.sqrt(sum(row["sd"] ** 2 / row["ess"] for row in (ours, theirs)))
    trees = abs(rows["estimate"]["bart"] - rows["estimate"]["pymc-bart"]) / rows["sd"]["bart"]
    return display.say(
        f"basis gives {findings.quote(study, ours)} and pymc {findings.quote(study, theirs)}. They "
        f"differ by {gap / error:.1f} Monte Carlo errors; under about three is agreement.",
        f"bart gives {findings.quote(study, rows.loc['bart'])} and pymc-bart "
        f"{findings.quote(study, rows.loc['pymc-bart'])}. "
        f"They differ by {trees:.1f} of bart's posterior SDs.",
    )
