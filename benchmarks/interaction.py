"""New questions to stored fits: policies, widgets and the robustness notebook."""

import tempfile
from functools import partial
from pathlib import Path

import mobex
from commands import command
from data import one_year, simulated
from mobex.analyses import sensitivity
from mobex.analyses.confounding import Benchmarks
from mobex.plots import explorers
from samplers import PAPER_UNITS, bartz_fit_seconds
from timing import Figures, alone, measure, row, serve, timed


def _redraw(explorer: explorers.Explorer, control: str, value: object) -> None:
    explorer.controls[control].value = value
    explorer.drawing.figure._repr_mimebundle_()


def explorer_times(study_file: str) -> Figures:
    """The slowest of a few moves of each explorer's controls, once its fits have been opened."""
    study = mobex.load_study(study_file, Path(study_file).with_suffix(""))
    year, found = study.years[-1], {}
    maps = explorers.MapExplorer(study, year)
    moves = {"maps": (maps, "pollutant", ["so4", "bc", "om"])}
    for name in ("basis", "bart"):
        benchmarks = Benchmarks(study.fit(year, "basis"), study.shift())
        cases = [sensitivity.Sensitivity(study.fit(year, name), study.shift(), benchmarks)]
        moves |= {
            f"effects, {name}": (
                explorers.EffectExplorer(study, year, [name]),
                "size",
                [0.1, -0.2, 0.3],
            ),
            f"policies, {name}": (
                explorers.PolicyBuilder(study, year, [name], {"linear": {"degree": 1}}),
                "amount",
                [2, 8, 12],
            ),
            f"confounder, {name}": (
                explorers.ConfounderExplorer(study, cases, (1.0, 1.0)),
                "with_outcome",
                [2, 3, 0.5],
            ),
        }
    for name, (explorer, control, values) in moves.items():
        found[name] = max(timed(partial(_redraw, explorer, control, value))[0] for value in values)
    return found


def new_policy(estimator: str) -> Figures:
    mobex.fit(simulated(500, 0), estimator, iterations=20).effect(mobex.Shift(sd=0.1))
    data = simulated(PAPER_UNITS, 4)
    refit, fit = timed(lambda: mobex.fit(data, estimator))
    cap = mobex.Cap(at={"w0": 0.5}, where=data.units[:10_000])
    return {"refit": refit, "policy": timed(lambda: fit.effect(cap, average="people"))[0]}


def compare() -> None:
    for estimator in ("basis", "bart"):
        found = measure(new_policy, estimator)
        name = f"A regional cap from a `{estimator}` fit, s (fitting again)"
        row(name, found["policy"], found["refit"])
    with tempfile.TemporaryDirectory() as folder:
        study = one_year(Path(folder), PAPER_UNITS)
        run = ["mobex", "run", study, "--out", study.with_suffix(""), "--notebook"]
        command(*run, "mobility")
        name = "12_robustness with spatial effects, CPU s (one bartz chain)"
        row(name, command(*run, "robustness")["cpu"], bartz_fit_seconds())
        with study.open("a") as file:
            file.write("spatial: false\noptions: {bart: {iterations: 12000}}\n")
        for name, seconds in measure(explorer_times, str(study)).items():
            if name != "memory":
                alone(f"A redraw at {PAPER_UNITS:,} areas: {name}", {"seconds": seconds})


if __name__ == "__main__":
    serve(globals())
