"""A study as the numbered notebooks open it, so that they are safe to explore in."""

import os
from pathlib import PurePath

from mobex.base.errors import InputError
from mobex.base.progress import watched_shell
from mobex.study import journal
from mobex.study.study import Study, load_study


def open_study(path: str | os.PathLike[str], out: str | os.PathLike[str] | None = None) -> Study:
    """`load_study`, for a notebook whose `study` parameter it replaces.

    Outside `mobex run`, what is recorded for a year or an estimator that the study does not list
    is a trial, and stays out of effects.csv and the report.
    """
    study = load_study(path, out)
    study.results.is_exploring = not journal.in_batch()
    shell = watched_shell()
    if shell is not None and _reopen not in shell.events.callbacks["post_run_cell"]:
        shell.events.register("post_run_cell", _reopen)
    return study


def _reopen(_result: object) -> None:
    """Running the first cell again makes `study` a path once more, which would break the others."""
    shell = watched_shell()
    if shell is not None and isinstance(shell.user_ns.get("study"), str | PurePath):
        try:
            shell.user_ns["study"] = open_study(shell.user_ns["study"], shell.user_ns.get("out"))
        except InputError:
            shell.showtraceback()
