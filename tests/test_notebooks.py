"""The notebooks as files, and under plain papermill and JupyterLab."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
import time

import jupytext
import pytest
from playwright.sync_api import expect

import mobex
from studies import ROOT, small_demo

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


@pytest.fixture
def environment():
    """As in an activated environment, where the `python3` kernel is this interpreter."""
    return os.environ | {
        "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    }


@pytest.mark.parametrize("name", ["05_main_effects", "13_summary"])
def test_a_notebook_runs_alone_under_plain_papermill(name, files, environment):
    files.settings["estimators"] = ["basis", "ipw"]
    parameters = ["-p", "study", files.write(), "-p", "out", "here"]
    parameters += ["-p", "year", "2001"] * (name != "13_summary")
    notebook = ROOT / "notebooks" / f"{name}.ipynb"
    call = [sys.executable, "-m", "papermill", notebook, "done.ipynb", *parameters]
    subprocess.run(call, check=True, env=environment)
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
        ("A1_bias_theory", {"rows": 2000}, "Formula and simulation differ by"),
        ("A2_simulations", {"rows": 2000, "data_sets": 3}, "0.9250"),
    ],
)
def test_a_notebook_runs_alone_on_a_study_with_little_in_it(
    name, parameters, expected, files, environment
):
    files.settings["exposures"] = {"one": ["a"]}
    files.settings["columns"]["covariates"] = ["zone"]
    given = json.dumps(parameters | {"study": str(files.write())})
    call = [sys.executable, "-m", "papermill", ROOT / "notebooks" / f"{name}.ipynb", "done.ipynb"]
    subprocess.run([*call, "-y", given], check=True, env=environment)
    outputs = [cell.get("outputs") for cell in jupytext.read("done.ipynb").cells]
    assert expected in json.dumps(outputs)


@pytest.fixture
def lab(tmp_path, environment):
    """The address of a JupyterLab on loopback, in a workbook whose demo is small."""
    shutil.copytree(ROOT / "notebooks", tmp_path / "notebooks")
    (tmp_path / "params").mkdir()
    small_demo(tmp_path).rename(tmp_path / "params" / "demo.yml")
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--LabApp.news_url=None"]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    options += ["--LabApp.extension_manager=readonly", "--LabApp.expose_app_in_browser=True"]
    private = {f"JUPYTER_{kind}_DIR": str(tmp_path / kind) for kind in ("CONFIG", "RUNTIME")}
    log = tmp_path / "lab.log"
    with log.open("w") as output:
        call = [sys.executable, "-m", "jupyterlab", *options]
        server = subprocess.Popen(call, cwd=tmp_path, env=environment | private, stderr=output)
    try:
        for _ in range(600):
            if address := re.search(r"(http://127.0.0.1:\d+/lab)(\?token=\w+)", log.read_text()):
                break
            time.sleep(0.1)
        yield address[1] + "/tree/notebooks/{}.ipynb" + address[2]
    finally:
        server.terminate()
        server.wait(60)


def test_the_map_controls_redraw_in_jupyterlab(browser, lab):
    page = browser.new_page(viewport={"width": 1300, "height": 4000})
    page.set_default_timeout(120_000)
    page.goto(lab.format("03_exposures"))
    page.get_by_text("| Idle").wait_for()
    page.evaluate("() => { window.jupyterapp.commands.execute('notebook:run-all-cells') }")
    picture = page.locator(".widget-html img")
    expect(picture).to_have_attribute("alt", "Maps of pm25 at home and away", timeout=120_000)
    first = picture.get_attribute("src")
    page.get_by_label("Pollutant").select_option("so4")
    page.get_by_label("Region", exact=True).select_option("NY")
    expect(picture).to_have_attribute("alt", "Maps of so4 at home and away in NY", timeout=60_000)
    assert picture.get_attribute("src") != first
