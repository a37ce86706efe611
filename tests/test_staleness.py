"""A page is run again when what it came from has changed, and a trial leaves the rest alone."""

import gc
import os
import shutil
from contextlib import closing

import nbformat
import pytest

import mobex
from mobex.base import digests
from mobex.workbook import kernels
from mobex.workbook.backends import Local
from mobex.workbook.execution import Task
from studies import ROOT, command
from workbooks import run_notebook


def own_notebook(files, name, code):
    (files.folder / "notebooks").mkdir(exist_ok=True)
    (files.folder / "notebooks" / f"{name}.py").write_text(
        '# %% tags=["parameters"]\nstudy = out = None\n\n# %%\nimport mobex\n'
        "study = mobex.load_study(study, out)\n"
        f"rows = study.fit(2002, 'ipw').effects(study.shift())\n{code}\n"
    )


def test_a_lone_notebook_of_ones_own_runs_and_its_edits_leave_no_old_rows(files):
    for year in (2001, 2002):
        code = f"study.record(rows.assign(year={year}, estimator='ols'), 'another_name')"
        own_notebook(files, "14_mine", code)
        (files.folder / "notebooks" / "01_data_prep.py").write_text("# another project's")
        done = command("run", files.write(), "--notebook", "mine", cwd=files.folder)
        assert done.returncode == 0, done.stderr
        assert list(files.load().results.table("another_name")["year"]) == [year]
    assert "Methods" in (files.folder / "outputs/small/report/index.html").read_text()


def test_two_notebooks_may_not_record_the_same_thing(files):
    files.with_short_summary()
    for name in ("14_mine", "15_copy"):
        own_notebook(files, name, "study.record(rows, 'mine')")
    chosen = ["--notebook", "mine", "--notebook", "copy"]
    done = command("run", files.write(), *chosen, cwd=files.folder)
    assert done.returncode == 2
    assert "14_mine and 15_copy both record" in done.stderr
    assert files.load().results.effects().empty
    own_notebook(files, "15_copy", "study.record(rows, 'another')")
    assert command("run", files.write(), *chosen, "--jobs", 1, cwd=files.folder).returncode == 0
    assert set(files.load().results.effects()["analysis"]) == {"mine", "another"}


PUT_BACK = """
import os, pathlib
flows = pathlib.Path('flows.csv'); text, status = flows.read_text(), flows.stat()
flows.write_text(text + '00001,00002,1')
edited = mobex.load_study(study.path, study.out)
edited.record(edited.fit(2002, 'ipw').effects(edited.shift()), 'mine')
flows.write_text(text); os.utime(flows, ns=(status.st_atime_ns, status.st_mtime_ns))
"""


@pytest.mark.parametrize(
    "edit", ["open('flows.csv', 'a').write('00001,00002,1')", PUT_BACK], ids=["left", "put back"]
)
def test_an_input_that_changes_during_a_run_stops_it(files, edit):
    own_notebook(files, "14_mine", edit)
    done = command("run", files.write(), "--notebook", "mine", cwd=files.folder)
    assert done.returncode == 2
    assert "changed during the run" in done.stderr
    assert not list(files.folder.glob("outputs/small/executed/*.ipynb"))


def test_a_conclusion_follows_the_estimators_that_it_weighs(files):
    files.with_short_summary().settings |= {"years": 2002, "estimators": ["basis", "ipw"]}

    def robustness_ran_with(notebook):
        done = command("run", files.write(), "--notebook", notebook, cwd=files.folder)
        assert done.returncode == 0, done.stderr
        assert not files.load().results.table("robustness").empty
        assert (files.folder / "outputs/small/report/12_robustness-2002.html").exists()
        return (files.folder / "outputs/small/executed/12_robustness-2002.ipynb").stat().st_mtime_ns

    alone, with_others = robustness_ran_with("robustness"), robustness_ran_with("main_effects")
    assert alone < with_others
    assert (
        "check is missing"
        in (files.folder / "outputs/small/report/05_main_effects-2002-ipw.html").read_text()
    )


def test_a_new_year_of_data_refits_only_itself(files):
    table = files.table
    files.table = table.query("year < 2002")
    first = files.load().fit(2001, "basis").key()
    files.table = table
    assert files.load().fit(2001, "basis").key() == first


def test_another_version_of_a_package_makes_results_and_fits_stale(files, monkeypatch):
    study = files.load()
    fit = study.fit(2002, "basis")
    key = fit.key()
    study.record(fit.effects(study.shift()), "mine")
    real = digests.version_of
    for package, refits in {"matplotlib": False, "pandas": False, "numpy": True}.items():
        monkeypatch.setattr(
            digests, "version_of", lambda name, p=package: "0" if name == p else real(name)
        )
        assert files.load().results.effects().empty == (package != "matplotlib")
        assert (fit.key() != key) == refits


@pytest.mark.parametrize(("limit", "processes"), [(1, 2), (10**12, 1)])
def test_a_kernel_is_reused_until_it_has_grown_too_large(tmp_path, monkeypatch, limit, processes):
    monkeypatch.setattr(kernels, "LARGEST_IDLE_BYTES", limit)
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("import os; os.getpid()")])
    with closing(Local(1)) as backend:
        runs = [backend.run(Task(notebook, {}, str(tmp_path), {}))[0] for _ in range(2)]
    assert len({run.cells[-1].outputs[0].data["text/plain"] for run in runs}) == processes


def test_a_reused_kernel_lets_go_of_the_last_notebooks_study(files):
    opening = f"import mobex, sys, weakref; study = mobex.open_study({str(files.write())!r})\n"
    cells = [f"{opening}sys.earlier = weakref.ref(study); study", "import sys; repr(sys.earlier())"]
    notebooks = [nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(c)]) for c in cells]
    with closing(Local(1)) as backend:
        runs = [backend.run(Task(notebook, {}, str(files.folder), {})) for notebook in notebooks]
    assert runs[1].notebook.cells[-1].outputs[0].data["text/plain"] == "'None'"


def test_a_discarded_kernel_does_not_take_its_successors_files_with_it(tmp_path):
    discarded, successor = kernels.Kernel(0, tmp_path), kernels.Kernel(0, tmp_path)
    discarded.write_connection_file()
    successor.write_connection_file()
    del discarded
    gc.collect()
    assert [str(path) for path in tmp_path.glob("*.json")] == [successor.connection_file]


def test_init_never_overwrites(tmp_path):
    assert command("init", "mine", cwd=tmp_path).returncode == 0
    notebooks = tmp_path / "mine" / "notebooks"
    assert set(os.listdir(notebooks)) >= {path.name for path in ROOT.glob("notebooks/*.ipynb")}
    (notebooks / "02_mobility.py").write_text("# edited")
    (notebooks / "02_mobility.ipynb").unlink()
    assert "Wrote 0 files" in command("init", "mine", cwd=tmp_path).stdout
    assert (notebooks / "02_mobility.py").read_text() == "# edited"
    assert "simulate" in (tmp_path / "mine/params/demo.yml").read_text()


def test_a_page_that_ran_first_gets_the_doubts_that_are_raised_later(files):
    files.with_short_summary().settings |= {"years": 2002, "estimators": ["ipw"]}
    chosen = ["--notebook", "main_effects", "--notebook", "robustness"]
    assert command("run", files.write(), *chosen, cwd=files.folder).returncode == 0
    report = files.folder / "outputs/small/report"
    assert "check is missing" in (report / "05_main_effects-2002-ipw.html").read_text()
    (table,) = report.glob("tables/05_main_effects-2002-ipw-change-in-y-by-*-2.csv")
    assert "check is missing" in table.read_text()


def test_exploring_costs_no_page_and_shares_no_trial(files):
    shutil.copytree(ROOT / "notebooks", "notebooks")
    files.with_short_summary().settings |= {"years": 2002, "estimators": ["basis", "ipw"]}
    source, out = files.folder / "notebooks/05_main_effects.py", files.folder / "outputs/small"
    source.write_text(source.read_text().replace("# fits.append", "fits.append"))
    assert (
        command("run", files.write(), "--notebook", "main_effects", cwd=files.folder).returncode
        == 0
    )
    before = (out / "report/effects.csv").read_text()
    assert before.count("straight lines") == 6

    source.write_text(source.read_text().replace("year = None", "year = 2001"))
    run_notebook("main_effects", files.write(), year=2001, estimator=["basis", "dr"])
    run_notebook("main_effects", files.write(), estimator="ipw", edit=('"tau_only", ', ""))
    assert command("run", files.write(), "--notebook", "mobility", cwd=files.folder).returncode == 0
    assert {path.name for path in out.glob("report/05*")} == {
        f"05_main_effects-2002-{name}.html" for name in ("basis", "ipw")
    }
    assert (out / "report/effects.csv").read_text() == (out / "effects.csv").read_text() == before
    assert 2001 in set(mobex.read_results(out)["main_effects"]["year"])
