"""Runs that are killed, starved of disk, doubled or spread over a cluster give the same numbers."""

import re
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from functools import partial

import psutil
import pytest

import mobex
from studies import ROOT, StudyFiles, command, command_in_a_shell
from worlds import EXPOSURES

NOTEBOOKS = ["--notebook", "main_effects", "--notebook", "policy"]


def with_policy(files):
    files.table[EXPOSURES] += 5
    files.settings |= {"estimators": ["basis"]}
    files.settings["policies"] = {"cap": {"cap": {"a": 6}}}
    return files


def small(files):
    return with_policy(files).with_short_notebooks()


def start(*arguments, cwd):
    call = [sys.executable, "-m", *map(str, arguments)]
    # A shell's background jobs, and so their children, ignore Ctrl-C.
    heed_interrupts = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return subprocess.Popen(call, cwd=cwd, preexec_fn=heed_interrupts, **quiet)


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
    assert len(files.expected.splitlines()) == 1 + 2 * (3 * 2 + 1)  # a header, and two years
    return files


def test_after_any_interruption_no_kernel_is_left_and_the_next_run_agrees(
    files, finished, monkeypatch, tmp_path_factory
):
    out, scratch = small(files).folder / "out", tmp_path_factory.mktemp("t")
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setattr(tempfile, "tempdir", None)
    moments = [
        (signal.SIGKILL, lambda: True),  # while the kernels start
        (signal.SIGINT, lambda: True),
        (signal.SIGKILL, lambda: list(out.glob("fits/*.nc"))),
        (signal.SIGINT, lambda: list(out.glob("executed/*.ipynb"))),
        (signal.SIGKILL, lambda: len(list(out.glob("executed/*.ipynb"))) > 2),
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
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    options = [*NOTEBOOKS, "--out", "out", "--year", 2001, "--jobs", 1]
    done = command_in_a_shell(
        "run", small(files).write(), *options, cwd=files.folder, preexec_fn=nearly_full
    )
    assert done.returncode in (1, 2)
    assert "File too large" in done.stderr
    assert "Traceback" not in done.stderr
    assert run(files) == finished.expected


def test_a_job_array_shares_one_folder(files, finished):
    options = ["mobex", "run", small(files).write(), *NOTEBOOKS, "--out", "out", "--jobs", 1]
    processes = [start(*options, "--year", year, cwd=files.folder) for year in (2001, 2002)]
    assert [process.wait(600) for process in processes] == [0, 0]
    assert (files.folder / "out" / "effects.csv").read_text() == finished.expected
    last = files.folder / "out/report/05_main_effects-2002-basis.html"
    assert "05_main_effects-2001-basis.html" in last.read_text()
    assert "05_main_effects-2002-basis.html" in (files.folder / "out/report/index.html").read_text()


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


def test_a_new_policy_reruns_only_its_notebook_and_refits_nothing(files):
    with_policy(files).with_short_summary().settings["years"] = 2002
    run(files)

    def stamps():
        paths = [*files.folder.glob("out/executed/*.ipynb"), *files.folder.glob("out/fits/*.nc")]
        return {path.stem: path.stat().st_mtime_ns for path in paths}

    before = stamps()
    files.settings["policies"]["cut"] = {"scale": {"b": 0.95}}
    assert ",cut," in run(files)
    changed = {name.split("-")[0] for name, stamp in stamps().items() if before.get(name) != stamp}
    assert changed == {"11_policy", "13_summary"}
    del files.settings["policies"]["cut"]
    study = mobex.load_study(files.write(), files.folder / "out")
    assert set(study.results.effects()["analysis"]) == {"main_effects"}


def test_a_damaged_record_is_made_again(files, finished):
    shutil.copytree(finished.folder / "out", files.folder / "out")
    (files.folder / "out/results/main_effects-2001-basis.json").write_text("")
    assert run(small(files)) == finished.expected
