"""The `mobex` command. Exit status: 0 done, 1 a notebook failed, 2 bad input."""

import argparse
import io
import logging
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from mobex.base.errors import InputError
from mobex.base.places import DEMO
from mobex.study.study import load_study
from mobex.workbook.checks import check_report

DONE, FAILED, BAD_INPUT, INTERRUPTED = 0, 1, 2, 130
OUT_HELP = "the output folder (default: outputs/<name>)"


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1 up, not {text!r}")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="mobex", description="Mobility-aware exposure effects.")
    parser.add_argument("--version", action="version", version=f"mobex {version('mobex')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    run = commands.add_parser("run", help="run the notebooks and render the report")
    run.add_argument("study", nargs="?", default=DEMO, help="the study file (default: the demo)")
    for option, meaning in {
        "--year": "an outcome year",
        "--estimator": "an estimator",
        "--notebook": "a notebook, named without its number",
    }.items():
        run.add_argument(
            option, action="append", default=[], help=f"only {meaning}; may be repeated"
        )
    run.add_argument("--out", metavar="DIR", help=OUT_HELP)
    run.add_argument(
        "--jobs",
        type=_positive,
        default=min(os.process_cpu_count() or 1, 8),
        metavar="N",
        help="notebooks at once (default: one for each core, up to 8)",
    )
    run.add_argument(
        "--scheduler",
        metavar="ADDRESS",
        help="run on a Dask cluster, whose workers share this file system",
    )
    run.set_defaults(command=_run)

    check = commands.add_parser("check", help="read and join a study's files, and fit nothing")
    check.add_argument("study", help="the study file")
    check.add_argument("--out", metavar="DIR", help=OUT_HELP)
    check.set_defaults(command=_check)

    init = commands.add_parser("init", help="start a workbook: the notebooks, and example studies")
    init.add_argument("folder", type=Path, metavar="DIR")
    init.set_defaults(command=_init)
    return parser


def _init(arguments: argparse.Namespace) -> int:
    from mobex.workbook.starter import start_workbook

    written, kept = start_workbook(arguments.folder.expanduser())
    print(f"Wrote {written} files in {arguments.folder}, and left {kept} as they were.")
    print("There, `mobex run` makes the demo's report, and `jupyter lab` opens the notebooks.")
    return DONE


def _check(arguments: argparse.Namespace) -> int:
    print(check_report(load_study(arguments.study, arguments.out)))
    return DONE


def _run(arguments: argparse.Namespace) -> int:
    study = load_study(arguments.study, arguments.out)
    # nbformat's validator would spend two seconds on this optional parser, and never use it.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    # Imported here, so that `mobex check` and bad input do not wait for Jupyter.
    from mobex.workbook.runner import run

    logging.getLogger("papermill").setLevel(logging.ERROR)
    outcome = run(
        study,
        arguments.year,
        arguments.estimator,
        arguments.notebook,
        arguments.jobs,
        arguments.scheduler,
    )
    for job, error in outcome.failures:
        print(f"{job.name} failed. {error}\n  See {job.executed_path}", file=sys.stderr)
    print(f"Report: {outcome.report}")
    return FAILED if outcome.failures else DONE


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    parsed = _parser().parse_args(arguments)
    try:
        return parsed.command(parsed)
    except (InputError, OSError) as error:
        print(f"mobex: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("mobex: interrupted. The next run goes on from here.", file=sys.stderr)
        return INTERRUPTED
