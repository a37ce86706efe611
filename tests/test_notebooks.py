"""The notebooks as files, under plain papermill, and on studies with little in them."""

import ast
import json
import re
import subprocess
import sys

import jupytext
import numpy as np
import pytest

import mobex
from lab import ACTIVATED
from mobex.plots.explorers import Explorer
from mobex.workbook.notebooks import PAIRS, Notebook
from studies import ROOT
from workbooks import run_notebook

SOURCES = sorted((ROOT / "notebooks").glob("*.py"))


def cells(path):
    return [(c.cell_type, c.source, c.metadata.get("tags")) for c in jupytext.read(path).cells]


def test_every_notebook_has_its_twin():
    assert [path.stem for path in sorted((ROOT / "notebooks").glob("*.ipynb"))] == [
        path.stem for path in SOURCES
    ]


@pytest.mark.parametrize("source", SOURCES, ids=lambda path: path.stem)
def test_a_pair_agrees_and_is_clean(source):
    twin = source.with_suffix(".ipynb")
    assert cells(source) == cells(twin), "run `make format`"
    assert not any(cell.get("outputs") for cell in jupytext.read(twin).cells)
    assert [tags for *_, tags in cells(source)].count(["parameters"]) == 1
    nodes = ast.walk(ast.parse(source.read_text()))
    assert not any(isinstance(node, ast.FunctionDef | ast.ClassDef) for node in nodes)


def test_the_pairs_are_on_record():
    """Or else a fresh clone could not tell which twin has been edited."""
    agreed = json.loads((ROOT / "notebooks" / PAIRS).read_text())
    assert agreed == {path.stem: Notebook.read(path).cells_digest for path in SOURCES}


def test_a_notebook_runs_alone_under_plain_papermill(files):
    files.settings |= {"estimators": ["bart", "ipw"], "options": {"bart": {"iterations": 5000}}}
    parameters = {"study": str(files.write()), "out": "here", "year": 2001}
    notebook = ROOT / "notebooks" / "05_main_effects.ipynb"
    call = [sys.executable, "-m", "papermill", notebook, "done.ipynb", "-y", json.dumps(parameters)]
    subprocess.run(call, check=True, env=ACTIVATED)
    effects = mobex.read_results("here")["main_effects"]
    assert (set(effects["year"]), set(effects["estimator"])) == ({2001}, {"bart", "ipw"})
    outputs = json.dumps([cell.get("outputs") for cell in jupytext.read("done.ipynb").cells])
    assert not re.search(r"%\||widget-view|stderr", outputs)


def test_the_summary_runs_before_anything_else_has(files):
    assert "main_effects (2001 basis" in run_notebook("summary", files.write()).text


@pytest.mark.parametrize(
    ("name", "parameters", "expected"),
    [
        ("06_gate", {}, "The key `subgroups` turns this on"),
        ("06_gate", {"by": "zone", "estimator": "basis"}, "zone north"),
        ("07_components", {}, "The key `exposures` turns this on"),
        ("08_panel_differencing", {}, "The stacked model: skipped"),
        ("09_sensitivity", {"estimator": "ipw"}, "does not apply to ipw"),
        ("10_spatial", {}, "The key `geometry` turns this on"),
        ("11_policy", {}, "The key `policies` turns this on"),
        ("12_robustness", {}, "The key `negative_controls` turns them on"),
        ("A1_bias_theory", {"rows": 2000}, "Formula and simulation differ by"),
        ("A2_simulations", {"rows": 2000, "data_sets": 3}, "0.9250"),
    ],
)
def test_a_notebook_runs_alone_on_a_study_with_little_in_it(name, parameters, expected, files):
    files.settings["exposures"] = {"one": ["a"]}
    files.settings["columns"]["covariates"] = ["zone"]
    assert expected in run_notebook(name[3:], files.write(), interactive=True, **parameters).text


def test_a_model_of_counts_runs_through_the_workbook(files):
    files.table[["a", "b"]] += 5
    files.table["y"] = (files.table["y"] * files.table["people"] / 500).round()
    files.settings |= {"outcome": {"kind": "count"}, "estimators": ["pymc"], "years": 2002}
    files.settings["options"] = {"pymc": {"likelihood": "poisson", "iterations": 100}}
    files.settings["policies"] = {"cap": {"cap": {"a": 6}}}
    page = run_notebook("main_effects", files.write())
    assert any("Rate ratio by" in output.html for output in page.outputs)
    assert run_notebook("policy", files.write()).figures
    effects = files.load().results.effects().query("estimator == 'pymc'")
    assert {"ratio", "gain"} < set(effects["scale"])


@pytest.mark.parametrize(
    ("notebook", "moves"),
    [
        ("exposures", {"year": 2001, "pollutant": "b", "region": "south"}),
        ("main_effects", {"size": -0.3, "exposures": "one", "group": "zone north"}),
        ("sensitivity", {"with_exposures": 0.5, "with_outcome": 2.0}),
        ("policy", {"amount": 6.0, "kind": "Cap at", "region": "north"}),
    ],
)
def test_a_control_gives_the_number_of_the_call_that_it_shows(files, notebook, moves):
    files.table[["a", "b"]] += 5
    files.settings["columns"]["region"] = "zone"
    files.settings["exposures"]["one"] = ["a"]
    files.settings |= {
        "outcome": {"kind": "rate", "per": 1000},
        "subgroups": ["zone"],
        "estimators": ["basis"],
    }
    page = run_notebook(notebook, files.write(), interactive=True, noise=False)
    (explorer,) = (shown for shown in page.shown if isinstance(shown, Explorer))
    for control, value in moves.items():
        before = explorer.drawing.sentence
        explorer.controls[control].value = value
        sentence, (*setup, call) = explorer.drawing.sentence, explorer.drawing.call.splitlines()
        exec("\n".join(setup), page.variables)
        found = np.ravel(eval(call, page.variables))
        shown = re.findall(r"-?\d+(?:\.\d+)?", sentence.replace(",", "").replace("−", "-"))
        assert sentence != before
        assert any(n == f"{found[-1]:.{len(n.partition('.')[2])}f}" for n in shown), sentence
    if notebook == "policy":
        explorer.controls["kind"].value = "Cut by percent"
        for amount in (-5, 150):
            explorer.controls["amount"].value = amount
            assert explorer.drawing.figure.text == "A cut is more than 0% and at most 100%."
