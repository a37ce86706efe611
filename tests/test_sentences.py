"""A computed sentence says what the table beside it shows."""

import numpy as np
import pandas as pd
import pytest

import mobex
from mobex import plots
from mobex.analyses.mobility_matters import OVERALL
from mobex.core import effects
from mobex.prose import checklist, checks, tables, verdict


def row(low, high, caveats=(), **labels):
    effect = mobex.Effect((low + high) / 2, low, high, (high - low) / 3.92, 100, caveats=caveats)
    usual = {"year": 2002, "estimator": "basis", "exposures": "both", "mobility": True}
    return effect.row(**(usual | {"spatial": True} | labels))


@pytest.mark.parametrize(
    ("lowest", "expected"),
    [(-0.1, "no placebo differs"), (0.05, "just excludes zero for first"), (1, "and are not")],
)
def test_a_placebo_that_excludes_zero_is_never_passed_over(files, lowest, expected):
    limits = {"first": (lowest, 2), "second": (-1, 1), "third": (-1, 1)}
    rows = [row(*own, variant=name, choice=name, role="placebo") for name, own in limits.items()]
    assert expected in checks.placebos(files.load(), effects.frame(rows)).text


@pytest.mark.parametrize(
    ("benchmark", "worst", "outcome"),
    [(0.5, 0.2, checklist.PASSED), (0.5, -1, checklist.UNSETTLED), (-1, -2, checklist.AGAINST)],
)
def test_the_abstract_weighs_the_worst_confounder_too(files, benchmark, worst, outcome):
    none = effects.frame([])
    found = [row(benchmark, 4, variant="benchmark"), row(worst, 5, variant="worst_case")]
    rows = effects.frame(found).assign(strength_with_exposures=1.0, strength_with_outcome=1.0)
    evidence = verdict.Evidence(none, none, none, rows, none, none)
    tried = checklist.of(files.load(), evidence, pd.Series(row(1, 3)))
    assert [one.outcome for one in tried if "confounder" in one.words] == [outcome]


def test_mobility_is_said_to_matter_in_the_years_that_it_does(files):
    limits = {2001: (1, 3), 2002: (-1, 2)}
    rows = [row(*own, year=year, group=OVERALL, role="difference") for year, own in limits.items()]
    rows.append(row(5, 6, group="another difference", role="difference"))
    text = checks.mobility_over_years(files.load(), effects.frame(rows)).text
    assert "in 2001 and" in text
    assert "more than noise in 1 of the 2 years" in text


def test_every_bracketed_warning_has_a_footnote():
    warned = [mobex.Caveat("not_converged", {"r_hat": 1.1, "ess": size}) for size in (20, 30)]
    rows = effects.frame([row(1, 2), *(row(1, 2, (caveat,)) for caveat in warned)])
    assert "not converged (R-hat 1.100, ESS 20)" in tables.without_shared_caveats(rows)[1]


def test_a_ratio_and_its_inverse_are_equally_far_from_one(files):
    rows = effects.frame([row(0.4, 0.6, part="direct"), row(1.5, 2.5, part="total")])
    (axes,) = plots.intervals(files.load(), rows, "part", scale=tables.RATE_RATIOS).axes
    places = axes.transData.transform([(0.5, 0), (1, 0), (2, 0)])[:, 0]
    assert np.diff(places)[0] == pytest.approx(np.diff(places)[1])
