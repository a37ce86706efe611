"""`mobex run` from a study file to the report, with real kernels and real sampling."""

import json
import re
import shutil
from collections import Counter

import pandas as pd
import pytest
from PIL import Image

from mobex.core.effects import COLUMNS, KEY_COLUMNS
from studies import ROOT, command, command_in_a_shell, small_demo


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    done = command_in_a_shell("run", small_demo(folder), "--jobs", 2, cwd=folder)
    assert done.returncode == 0, done.stderr
    assert done.stdout == f"Report: {folder / 'outputs/demo/report/index.html'}\n"
    (folder / "log.txt").write_text(done.stderr)
    return folder


@pytest.fixture(scope="module")
def out(folder):
    return folder / "outputs" / "demo"


def test_every_notebook_ran(out):
    executed = {path.stem.split("-")[0] for path in (out / "executed").glob("*.ipynb")}
    assert executed == {path.stem for path in (ROOT / "notebooks").glob("[0-9]*.py")} | {
        "A3_cross_check"
    }
    for path in (out / "executed").glob("*.ipynb"):
        assert '"name": "stderr"' not in path.read_text(), path
    manifest = json.loads((out / "manifest.json").read_text())
    assert (manifest["simulated"], len(manifest["inputs"])) == (True, 5)


def test_effects_csv_holds_every_estimate_once(out):
    effects = pd.read_csv(out / "effects.csv")
    assert list(effects.columns) == COLUMNS
    assert not effects.duplicated(KEY_COLUMNS).any()
    headline = effects.query(
        "analysis == 'main_effects' & variant == 'main' & part == 'total' & average == 'units'"
    )
    assert len(headline) == 2 * 4 * 2 * 2  # years, estimators, exposure sets, mobility
    assert (headline["lower"] < headline["upper"]).all()
    assert (headline["ess"].isna() == headline["estimator"].isin(["ipw", "dr"])).all()


def test_results_do_not_depend_on_jobs(folder, out, files):
    options = ["--year", 2013, "--notebook", "main_effects", "--jobs", 1, "--out", "alone"]
    elsewhere = files.with_short_notebooks().folder
    assert command("run", folder / "study.yml", *options, cwd=elsewhere).returncode == 0
    # But for the warnings, which there owe something to the robustness notebook.
    together, alone = (
        {tuple(line.split(",")[:20]) for line in (path / "effects.csv").read_text().splitlines()}
        for path in (out, elsewhere / "alone")
    )
    assert len(alone) == 1 + 4 * 3 * 2  # a header; estimators, models and averages
    assert alone < together


def test_a_second_run_executes_nothing(folder, out):
    before = {path: path.stat().st_mtime_ns for path in (out / "executed").iterdir()}
    assert command("run", "study.yml", cwd=folder).returncode == 0
    assert {path: path.stat().st_mtime_ns for path in (out / "executed").iterdir()} == before


def test_the_report_is_whole_and_needs_no_network(browser, folder, out):
    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.on("requestfailed", lambda request: requests.append("failed"))
    report = out / "report"
    page.goto((report / "index.html").as_uri())
    links, seen = {(report / "index.html").as_uri()}, set()
    while links - seen:
        seen.add(link := min(links - seen))
        page.goto(link)
        links |= set(page.locator("a[href$='.html']").evaluate_all("all => all.map(a => a.href)"))
        assert page.locator("nav a").count() < 20
        text = page.inner_text("main")
        assert text.startswith("Simulated data.")
        assert not re.search(r"\$|slider|menus|JupyterLab", text)
        assert str(folder) not in page.content()
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 500)")
        if "95% interval" in text:
            assert "truth" in text
            assert "per 100,000" in text or "avoided" in text
    assert links == {path.as_uri() for path in report.glob("*.html")}
    assert all(url.startswith(report.as_uri()) for url in requests)

    page.goto((report / "index.html").as_uri())
    files = page.locator(".files a").evaluate_all("links => links.map(a => a.getAttribute('href'))")
    kinds = Counter(name[-3:] for name in files if (report / name).stat().st_size)
    assert kinds == {
        "png": (figures := page.locator("figure").count()),
        "pdf": figures,
        "csv": page.locator("table").count(),
    }
    assert (report / files[1]).read_bytes().startswith(b"%PDF")
    with Image.open(report / files[0]) as image:
        assert (round(image.info["dpi"][0]), image.width / 300 * 25.4) == (
            300,
            pytest.approx(183, abs=5),
        )
    assert "Every analysis has run." in page.inner_text("main")
    page.goto((report / "05_main_effects-2013-bart.html").as_uri())
    assert page.locator("math mfrac").first.bounding_box()["height"] > 15
    assert "[not converged" in page.locator("td:has-text('[')").first.inner_text()
    assert not page.locator(".code").first.is_visible()
    page.check("#show-code")
    assert page.locator(".code").first.is_visible()


def test_the_first_screen_holds_the_answer_and_nothing_is_clipped(browser, out):
    page, report = browser.new_page(viewport={"width": 1280, "height": 800}), out / "report"
    page.goto((report / "index.html").as_uri())
    abstract = page.locator(".abstract").bounding_box()
    assert abstract["y"] + abstract["height"] < 800
    assert max(link.bounding_box()["height"] for link in page.locator("nav a").all()) < 35
    page.click("nav >> text=Massachusetts")
    assert all(words in page.inner_text("main") for words in ("outside it", "New Hampshire"))

    page.set_viewport_size({"width": 390, "height": 800})
    page.goto((report / "index.html").as_uri())
    assert page.locator("nav").bounding_box()["y"] < page.locator("h1").bounding_box()["y"] < 200
    assert page.evaluate("document.documentElement.scrollWidth") == 390

    # The width of A4 or of US letter, within its margins.
    page.set_viewport_size({"width": 680, "height": 1000})
    page.emulate_media(media="print")
    for path in report.glob("*.html"):
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") == 680, path.name


def test_a_first_answer_comes_before_the_checks(folder):
    log = (folder / "log.txt").read_text()
    before = log.partition("A first answer")[0]
    assert "13_summary" in before
    assert "12_robustness" not in before
    assert re.search(r"A first answer(.|\n)*about \d\d:\d\d left; running", log)


def test_a_bare_study_with_hostile_text_runs(files):
    """No years, populations or shapes; and labels that mean something in HTML and in TeX."""
    nasty = r"<script>alert(1)</script> $\frac$"
    files.table = files.table.query("year == 2000").replace({"north": nasty})
    files.table = files.table.rename(columns={"a": nasty})
    files.settings |= {"outcome": {"label": nasty}, "exposures": {"both": [nasty, "b"]}}
    files.settings["columns"] = {
        "unit": "id",
        "outcome": "y",
        "region": "zone",
        "covariates": "zone",
    }
    files.settings |= {"estimators": ["basis", "ipw"], "subgroups": ["zone"]}
    done = command("run", files.write(), cwd=files.folder)
    assert done.returncode == 0, done.stderr
    report = files.folder / "outputs" / "small" / "report"
    assert not any("<script" in path.read_text() for path in report.glob("*.html"))
    front = (report / "index.html").read_text()
    assert "&lt;script&gt;" in front
    assert "The key <code>geometry</code> turns this on" in front


def test_a_workbooks_own_notebook_runs_and_its_failure_is_named(files):
    shutil.copytree(ROOT / "notebooks", "notebooks")
    files.load().record(pd.DataFrame({"earlier": [1]}), "mobility")
    source = files.folder / "notebooks" / "02_mobility.py"
    source.write_text(source.read_text().replace("study.record(", "1 / 0\nstudy.record("))
    chosen = ["--notebook", "mobility", "--notebook", "data_prep"]
    done = command("run", files.write(), *chosen, cwd=files.folder)
    assert done.returncode == 1
    assert "02_mobility failed. ZeroDivisionError" in done.stderr
    report = files.folder / "outputs" / "small" / "report"
    assert "Mobility</a> failed" in (report / "index.html").read_text()
    assert (report / "01_data_prep.html").exists()
    assert files.load().results.table("mobility").empty

    (report / "figures").mkdir(exist_ok=True)
    (report / "notes.txt").write_text("mine")
    (report / "99_mine.html").write_text("mine too")
    (report / "figures/01_study_area-1.png").write_text("and mine")
    shutil.copy(report / "01_data_prep.html", report / "01_data_prep (annotated).html")
    files.settings["shift_sd"] = 0.1
    assert command("run", files.write(), "--notebook", "summary", cwd=files.folder).returncode == 0
    assert {path.name for path in report.glob("*.*")} == {
        "index.html",
        "effects.csv",
        "report.css",
        "notes.txt",
        "99_mine.html",
        "01_data_prep (annotated).html",
    }
    assert {path.name.split("-")[0] for path in report.glob("*/*")} == {"index", "01_study_area"}
