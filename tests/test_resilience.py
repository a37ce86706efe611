"""Runs that are killed, starved of disk, doubled or spread over a cluster give the same numbers."""

import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, closing, suppress

import nbformat
import psutil
import pytest

import mobex
from mobex.base import digests
from mobex.workbook import kernels
from mobex.workbook.backends import Local
from mobex.workbook.execution import Task
from studies import ROOT, StudyFiles, command
from workbooks import run_notebook
from worlds import EXPOSURES

NOTEBOOKS = ["--notebook", "positivity", "--notebook", "main_effects", "--notebook", "policy"]


def small(files):
    files.table[EXPOSURES] += 5
    files.settings |= {"estimators": ["basis", "bart"], "options": {"bart": {"iterations": 1500}}}
    files.settings["policies"] = {"cap": {"cap": {"a": 6}}}
    return files


def start(*arguments, cwd):
    call = [sys.executable, "-m", *map(str, arguments)]
    return subprocess.Popen(call, cwd=cwd, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def wait_for(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def kernels_of(process):
    return psutil.Process(process.pid).children(recursive=True)


def run(files, *options):
    done = command("run", files.write(), *NOTEBOOKS, "--out", "out", *options, cwd=files.folder)
    assert done.returncode == 0, done.stderr
    return (files.folder / "out" / "effects.csv").read_text()


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    files = small(StudyFiles(tmp_path_factory.mktemp("finished")))
    files.expected = run(files)
    assert len(files.expected.splitlines()) > 50
    return files


def test_after_any_interruption_no_kernel_is_left_and_the_next_run_agrees(
    files, finished, monkeypatch, tmp_path_factory
):
    out, scratch = small(files).folder / "out", tmp_path_factory.mktemp("t")
    monkeypatch.setenv("TMPDIR", str(scratch))
    moments = [
        (signal.SIGKILL, lambda: True),  # while the kernels start
        (signal.SIGINT, lambda: True),
        (signal.SIGKILL, lambda: list(out.glob("fits/*.nc"))),
        (signal.SIGINT, lambda: list(out.glob("executed/*.ipynb"))),
        (signal.SIGKILL, lambda: len(list(out.glob("executed/*.ipynb"))) > 4),
    ]
    for stop, ready in moments:
        process = start("mobex", "run", files.write(), *NOTEBOOKS, "--out", out, cwd=files.folder)
        started = wait_for(lambda: ready() and kernels_of(process))  # noqa: B023
        listening = [
            socket.laddr.ip
            for owner in (psutil.Process(process.pid), *started)
            if is_running(owner)
            for socket in owner.net_connections()
            if socket.status == psutil.CONN_LISTEN
        ]
        assert set(listening) <= {"127.0.0.1", "::1"}
        process.send_signal(stop)
        assert process.wait(60) in (-stop, 130)
        wait_for(lambda: not any(map(is_running, started)), 20)  # noqa: B023
    assert list(scratch.iterdir())
    half_written = (
        "from mobex.base.storage import *; import os\n"
        "with atomically(Path('out/x')) as p: p.touch(); os._exit(1)"
    )
    subprocess.run([sys.executable, "-c", half_written], check=False)
    assert list(out.glob(".*.tmp"))
    assert run(files) == finished.expected
    assert not [*out.rglob("*.tmp"), *scratch.glob("mobex*")]


def test_a_full_disk_fails_loudly_and_costs_nothing(files, finished):
    def nearly_full():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    options = [*NOTEBOOKS, "--out", "out"]
    done = command("run", small(files).write(), *options, cwd=files.folder, preexec_fn=nearly_full)
    assert done.returncode in (1, 2)
    assert "File too large" in done.stderr
    assert "Traceback" not in done.stderr
    assert run(files) == finished.expected


def test_a_job_array_shares_one_folder(files, finished):
    options = ["mobex", "run", small(files).write(), *NOTEBOOKS, "--out", "out", "--jobs", 1]
    processes = [start(*options, "--year", year, cwd=files.folder) for year in (2001, 2002)]
    assert [process.wait(600) for process in processes] == [0, 0]
    assert (files.folder / "out" / "effects.csv").read_text() == finished.expected
    assert "05_main_effects-2001-bart.html" in (files.folder / "out/report/index.html").read_text()
    assert "05_main_effects-2002-bart.html" in (files.folder / "out/report/index.html").read_text()


def test_a_cluster_that_loses_a_worker_agrees_with_a_local_run(files, finished):
    small(files).write()
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as cleanup:

        def launch(*arguments, cwd=ROOT):
            process = start(*arguments, cwd=cwd)
            cleanup.callback(process.kill)
            return process

        about = files.folder / "scheduler.json"
        launch("dask", "scheduler", *loopback, "--port", 0, "--scheduler-file", about)
        address = wait_for(
            lambda: about.exists() and re.search(r"tcp://[\d.:]+", about.read_text())
        )[0]
        options = [*loopback, "--nthreads", 1, "--no-nanny"]
        workers = [launch("dask", "worker", address, *options) for _ in range(2)]
        arguments = ["run", "study.yml", *NOTEBOOKS, "--out", "out", "--scheduler", address]
        driver = launch("mobex", *arguments, cwd=files.folder)
        lost = wait_for(lambda: list(files.folder.glob("out/fits/*.nc")) and kernels_of(workers[0]))
        assert not kernels_of(driver)
        workers[0].kill()
        assert driver.wait(600) == 0
        assert not any(map(is_running, [*lost, *kernels_of(workers[1])]))
    assert (files.folder / "out" / "effects.csv").read_text() == finished.expected


def test_a_new_policy_reruns_only_its_notebook_and_refits_nothing(files, finished):
    shutil.copytree(finished.folder / "out", files.folder / "out")

    def stamps():
        paths = [*files.folder.glob("out/executed/*.ipynb"), *files.folder.glob("out/fits/*.nc")]
        return {path.stem: path.stat().st_mtime_ns for path in paths}

    before = stamps()
    small(files).settings["policies"]["cut"] = {"scale": {"b": 0.95}}
    assert ",cut," in run(files)
    changed = {name.split("-")[0] for name, stamp in stamps().items() if before.get(name) != stamp}
    assert changed == {"11_policy", "13_summary"}
    del files.settings["policies"]["cut"]
    study = mobex.load_study(files.write(), files.folder / "out")
    assert set(study.results.effects()["analysis"]) == {"main_effects", "summary"}


def test_a_damaged_record_is_made_again(files, finished):
    shutil.copytree(finished.folder / "out", files.folder / "out")
    (files.folder / "out/results/main_effects-2001-basis.json").write_text("")
    assert run(small(files)) == finished.expected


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
    files.settings |= {"years": 2002, "estimators": ["basis", "ipw"]}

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
    files.settings |= {"years": 2002, "estimators": ["ipw"]}
    chosen = ["--notebook", "main_effects", "--notebook", "robustness"]
    assert command("run", files.write(), *chosen, cwd=files.folder).returncode == 0
    report = files.folder / "outputs/small/report"
    assert "check is missing" in (report / "05_main_effects-2002-ipw.html").read_text()
    assert "check is missing" in (report / "tables/05_main_effects-2002-ipw-2.csv").read_text()


def test_exploring_costs_no_page_and_shares_no_trial(files):
    shutil.copytree(ROOT / "notebooks", "notebooks")
    files.settings |= {"years": 2002, "estimators": ["basis", "ipw"]}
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
