"""The notebooks as files, and under plain papermill and JupyterLab."""

import ast
import json
import re
import subprocess
import sys

import jupytext
import pytest
from playwright.sync_api import expect

import mobex
from lab import ACTIVATED, JupyterLab, run_all
from studies import ROOT, command, small_demo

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


@pytest.mark.parametrize("name", ["05_main_effects", "13_summary"])
def test_a_notebook_runs_alone_under_plain_papermill(name, files):
    files.settings["estimators"] = ["basis", "ipw"]
    parameters = ["-p", "study", files.write(), "-p", "out", "here"]
    parameters += ["-p", "year", "2001"] * (name != "13_summary")
    notebook = ROOT / "notebooks" / f"{name}.ipynb"
    call = [sys.executable, "-m", "papermill", notebook, "done.ipynb", *parameters]
    subprocess.run(call, check=True, env=ACTIVATED)
    if name == "13_summary":
        assert "main_effects (2001 basis" in (files.folder / "done.ipynb").read_text()
    else:
        effects = mobex.read_results("here")["main_effects"]
        assert (set(effects["year"]), set(effects["estimator"])) == ({2001}, {"basis", "ipw"})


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
    given = json.dumps(parameters | {"study": str(files.write())})
    call = [sys.executable, "-m", "papermill", ROOT / "notebooks" / f"{name}.ipynb", "done.ipynb"]
    subprocess.run([*call, "-y", given], check=True, env=ACTIVATED)
    outputs = [cell.get("outputs") for cell in jupytext.read("done.ipynb").cells]
    assert expected in json.dumps(outputs)


def test_a_model_of_counts_runs_through_the_workbook(files):
    files.table[["a", "b"]] += 5
    files.table["y"] = (files.table["y"] * files.table["people"] / 500).round()
    files.settings |= {"outcome": {"kind": "count"}, "estimators": ["pymc"], "years": 2002}
    files.settings["options"] = {"pymc": {"likelihood": "poisson", "iterations": 100}}
    files.settings["policies"] = {"cap": {"cap": {"a": 6}}}
    done = command("run", files.write(), "--jobs", 1, cwd=files.folder)
    assert done.returncode == 0, done.stderr
    effects = files.load().results.effects().query("estimator == 'pymc'")
    assert {"ratio", "gain"} < set(effects["scale"])
    assert (
        "Rate ratios"
        in (files.folder / "outputs/small/report/05_main_effects-2002-pymc.html").read_text()
    )


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    with JupyterLab(folder, small_demo(folder)) as server:
        yield server


def choose(label, option):
    return lambda page: page.get_by_label(label, exact=True).select_option(option)


def type_in(label, value):
    def act(page):
        page.get_by_label(label, exact=True).fill(value)
        page.keyboard.press("Enter")

    return act


def slide(page):
    page.locator(".widget-hslider .noUi-handle").first.press("ArrowRight")


CONTROLS = {
    "03_exposures": [choose("Year", "2012"), choose("Pollutant", "so4"), choose("Region", "NY")],
    "05_main_effects": [
        choose("Estimator", "bart"),
        slide,
        choose("Subgroup", "low pct_dual, low mean_age, low pct_white"),
    ],
    "09_sensitivity": [slide],
    "11_policy": [type_in("Amount", "7.5"), choose("Policy", "Cap at"), choose("Region", "MA")],
}


@pytest.mark.parametrize("notebook", CONTROLS)
def test_moving_a_control_changes_the_number_in_jupyterlab(browser, lab, notebook):
    page = lab.open(browser, notebook)
    run_all(page)
    sentence, picture = page.locator(".widget-html .finding"), page.locator(".widget-html img")
    for move in CONTROLS[notebook]:
        before = sentence.inner_text(), picture.get_attribute("src")
        move(page)
        expect(sentence).not_to_have_text(before[0], timeout=120_000)
        expect(picture).not_to_have_attribute("src", before[1], timeout=60_000)
        numbers = [re.findall(r"\d[\d,.]*", text) for text in (before[0], sentence.inner_text())]
        assert numbers[1] not in ([], numbers[0])
    page.close()
