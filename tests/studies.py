"""Study files for tests, and a way to call the command line."""

import json
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path

import pandas as pd

import mobex
from mobex.workbook import cli
from worlds import make_world

ROOT = Path(__file__).parents[1]
OPENING = """# %% tags=["parameters"]
study = out = {parameters}None

# %%
import mobex

study = mobex.open_study(study, out)
"""
# For tests of the runner, where figures would take nearly all of the time.
SHORT_NOTEBOOKS = {
    "01_data_prep": ("", "study"),
    "05_main_effects": (
        "year = estimator = ",
        "fits = [study.fit(year, estimator, mobility=m) for m in (True, 'tau_only', False)]\n"
        "rows = (fit.effects(study.shift(), average=fit.data.averages) for fit in fits)\n"
        "study.record(mobex.combine(rows), 'main_effects')",
    ),
    "11_policy": (
        "year = estimator = ",
        "fit = study.fit(year, estimator)\n"
        "rows = (fit.effects(study.policy(name, year)) for name in study.policies)\n"
        "study.record(mobex.combine(rows), 'policy')",
    ),
    "13_summary": ("", "len(study.results.table('policy'))"),
}


class StudyFiles:
    """Simulated outcomes for 2001 and 2002, and exposures from 2000."""

    def __init__(self, folder):
        self.folder = folder
        worlds = {year: make_world(year, n=120) for year in (2000, 2001, 2002)}
        self.table = pd.concat([w.table.assign(year=year) for year, w in worlds.items()])
        self.table = self.table.reset_index(drop=True).round(4)
        self.table["zone"] = ["north", "south"] * (len(self.table) // 2)
        self.flows = worlds[2000].flows.round(5)
        self.settings = {
            "name": "small",
            "tables": ["table.csv"],
            "columns": {
                "unit": "id",
                "year": "year",
                "outcome": "y",
                "population": "people",
                "covariates": ["x1", "x2"],
            },
            "exposures": {"both": ["a", "b"]},
            "flows": {"file": "flows.csv", "measures": "time"},
        }

    def write(self):
        self.table.to_csv(self.folder / "table.csv", index=False)
        self.flows.to_csv(self.folder / "flows.csv", index=False)
        (self.folder / "study.yml").write_text(json.dumps(self.settings))
        return self.folder / "study.yml"

    def with_short_notebooks(self, names=tuple(SHORT_NOTEBOOKS)):
        (self.folder / "notebooks").mkdir(exist_ok=True)
        for name in names:
            parameters, code = SHORT_NOTEBOOKS[name]
            path = self.folder / "notebooks" / f"{name}.py"
            path.with_suffix(".ipynb").unlink(missing_ok=True)
            path.write_text(f"{OPENING.format(parameters=parameters)}{code}\n")
        return self

    def with_short_summary(self):
        """Where the front page is not under test: it takes longer than the rest of a small run."""
        return self.with_short_notebooks(["13_summary"])

    def load(self):
        return mobex.load_study(self.write())


def assert_same(study, other):
    assert study.years == other.years
    for year in study.years:
        design, expected = (
            mobex.Fit(s.cross_section(year), "basis").design for s in (study, other)
        )
        assert design.digest() == expected.digest()
        assert list(study.cross_section(year).units) == list(other.cross_section(year).units)


def load(folder, **settings):
    (folder / "study.yml").write_text(json.dumps(settings, default=str))
    return mobex.load_study(folder / "study.yml", folder / "out")


def command(*arguments, cwd):
    """In this process, which saves the seconds that its imports take."""
    with chdir(cwd), redirect_stdout(StringIO()) as out, redirect_stderr(StringIO()) as errors:
        try:
            status = cli.main(list(map(str, arguments)))
        except SystemExit as stop:
            status = stop.code
    return subprocess.CompletedProcess(arguments, status, out.getvalue(), errors.getvalue())


def command_in_a_shell(*arguments, cwd, **options):
    call = [sys.executable, "-m", "mobex", *map(str, arguments)]
    return subprocess.run(call, cwd=cwd, capture_output=True, text=True, timeout=900, **options)


def small_demo(folder, units=300):
    """The demo's own study file, with fewer ZIPs and years."""
    text = (ROOT / "params" / "demo.yml").read_text().partition("options:")[0]
    text = text.replace("units: 3000", f"units: {units}").replace("2011-2013", "2012-2013")
    lengths = {"bart": 600, "pymc": 200, "pymc-bart": 60}
    options = {name: {"iterations": length} for name, length in lengths.items()}
    (folder / "study.yml").write_text(f"{text}options: {json.dumps(options)}\n")
    return folder / "study.yml"
