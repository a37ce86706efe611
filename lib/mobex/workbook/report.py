"""The report: a folder of pages that opens anywhere, with no network."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from mobex.base.output import as_csv
from mobex.base.storage import write_bytes
from mobex.prose import disclosure
from mobex.study.study import Study
from mobex.workbook import pages
from mobex.workbook.jobs import Job
from mobex.workbook.notebooks import SUMMARY
from mobex.workbook.runs import executed_notebook, is_current, last_run

# The names of the files that a report is made of. Whatever else the user puts there stays.
_PAGE = r"(index|[0-9A][0-9]_.+)"
OWN_FILE = re.compile(
    rf"{_PAGE}\.html|(simulated-)?effects\.csv|(figures|tables)/(simulated-)?{_PAGE}-\d+\.(png|pdf|csv)"
)
SIGNATURE = b"Made with mobex"
_TEMPLATES = Environment(
    loader=PackageLoader("mobex.workbook"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class Page:
    name: str
    title: str
    year: int | None
    blocks: list[pages.Block]
    estimator: str | None = None
    error: str = ""


def _pages(jobs: Sequence[Job]) -> list[Page]:
    """The front page, then a page for each job that has a current run."""
    found = {"index": Page("index", "Summary", None, [])}
    for job in jobs:
        name, run = "index" if job.notebook.name == SUMMARY else job.name, last_run(job)
        # The summary has just run, though another task of a job array may have outdated it.
        if run is not None and (name == "index" or is_current(job, run)):
            blocks = list(pages.blocks(executed_notebook(job.executed_path)))
            # The kind of error alone: its message may quote data or paths.
            error = run.error.partition(":")[0]
            found[name] = Page(name, job.notebook.title, job.year, blocks, job.estimator, error)
    return sorted(found.values(), key=lambda page: page.year or 0)


def _files(study: Study, site: list[Page]) -> Iterator[tuple[str, bytes]]:
    prefix = "simulated-" if study.simulated else ""
    table = f"{prefix}effects.csv"
    yield table, as_csv(disclosure.screen(study, study.results.effects())).encode()
    code_style = pages.CODE_FORMAT.get_style_defs(".highlight")
    yield "report.css", (_TEMPLATES.get_template("report.css").render() + code_style).encode()
    shared = {"study": study, "site": site, "table": table, "version": version("mobex")}
    for page in site:
        links: list[dict[str, str]] = []
        counts = Counter[str]()
        for block in page.blocks:
            folder = "figures" if block.kind == "figure" else "tables"
            counts[folder] += bool(block.files)
            name = f"{folder}/{prefix}{page.name}-{counts[folder]}"
            links.append({suffix: f"{name}.{suffix}" for suffix in block.files})
            yield from ((links[-1][suffix], content) for suffix, content in block.files.items())
        html = _TEMPLATES.get_template("page.html").render(shared, page=page, links=links)
        yield f"{page.name}.html", html.encode()


def write_report(study: Study, jobs: Sequence[Job]) -> Path:
    """Write the pages, remove those of an earlier report, and return the front page."""
    folder, files = study.out / "report", dict(_files(study, _pages(jobs)))
    for name, content in files.items():
        write_bytes(folder / name, content)
    for path in list(folder.rglob("*.*")):
        name = path.relative_to(folder).as_posix()
        is_stale = name not in files and OWN_FILE.fullmatch(name)
        if is_stale and (path.suffix != ".html" or SIGNATURE in path.read_bytes()):
            path.unlink()
    return folder / "index.html"
