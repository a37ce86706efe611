"""The report: a folder of pages that opens anywhere, with no network."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from mobex.base.output import as_csv
from mobex.base.storage import write_bytes
from mobex.prose import disclosure
from mobex.study.study import Study
from mobex.workbook import pages
from mobex.workbook.jobs import Job
from mobex.workbook.notebooks import SUMMARY
from mobex.workbook.runs import executed_notebook, is_current, last_run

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


def _earlier_files(folder: Path, jobs: Sequence[Job]) -> list[Path]:
    """Those that mobex wrote. Whatever the user has put there, be it a copy of a page, stays."""
    written = [
        path
        for path in folder.glob("*.html")
        if SIGNATURE in (html := path.read_bytes()) and f'"{quote(path.name)}"'.encode() in html
    ]
    stems = {"index", *(path.stem for path in written), *(job.notebook.path.stem for job in jobs)}
    page = "|".join(map(re.escape, stems))
    download = re.compile(rf"(simulated-)?({page})(-[\w-]+)?-\d{{1,3}}\.(png|pdf|csv)")
    downloads = [*folder.glob("figures/*"), *folder.glob("tables/*")]
    tables = [folder / "effects.csv", folder / "simulated-effects.csv"]
    return [*(path for path in downloads if download.fullmatch(path.name)), *tables, *written]


def write_report(study: Study, jobs: Sequence[Job]) -> Path:
    """Write the pages, remove those of an earlier report, and return the front page."""
    folder, files = study.out / "report", dict(_files(study, _pages(jobs)))
    for name, content in files.items():
        write_bytes(folder / name, content)
    for path in _earlier_files(folder, jobs):
        if path.relative_to(folder).as_posix() not in files:
            path.unlink(missing_ok=True)
    return folder / "index.html"
