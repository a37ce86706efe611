"""The report: a folder of pages that opens anywhere, with no network."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from importlib.metadata import version
from itertools import takewhile
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from mobex.base.output import as_csv
from mobex.base.storage import write_bytes
from mobex.prose import abstract, disclosure, names, notices
from mobex.study.study import Study
from mobex.workbook import pages
from mobex.workbook.jobs import Job
from mobex.workbook.notebooks import SUMMARY
from mobex.workbook.runs import executed_notebook, is_current, last_run

SIGNATURE, LONGEST_SLUG = b"Made with mobex", 50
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
    question: str
    blocks: list[pages.Block]
    year: int | None = None
    estimator: str | None = None
    error: str = ""


def _slug(text: str) -> str:
    """For a file's name on any system."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    plain = plain.removesuffix(", with 95% intervals")
    return "-".join(re.findall("[a-z0-9]+", plain.replace(",", "")))[:LONGEST_SLUG].strip("-")


def _notebook_pages(jobs: Sequence[Job]) -> list[Page]:
    """The front page, then a page for each job that has a current run."""
    found = {"index": Page("index", "Summary", "", [])}
    for job in jobs:
        notebook, run = job.notebook, last_run(job)
        name, question = (
            ("index", "") if notebook.name == SUMMARY else (job.name, notebook.question)
        )
        # The summary has just run, though another task of a job array may have outdated it.
        if run is not None and (name == "index" or is_current(job, run)):
            blocks = list(pages.blocks(executed_notebook(job.executed_path)))
            # The kind of error alone: its message may quote data or paths.
            error = run.error.partition(":")[0]
            found[name] = Page(
                name, notebook.title, question, blocks, job.year, job.estimator, error
            )
    return list(found.values())


def _leading(study: Study, site: list[Page]) -> list[Page]:
    """Of each notebook's pages, that for the study's last year and its first estimator."""
    by_title: dict[str, list[Page]] = {}
    for page in site:
        by_title.setdefault(page.title, []).append(page)
    return [
        max(own, key=lambda p: (p.year in study.years, p.year or 0)) for own in by_title.values()
    ]


def _own_pages(page: Page) -> Iterator[Page]:
    """The parts of a page that stand alone too, as each policy's does."""
    starts = [place for place, block in enumerate(page.blocks) if block.starts_page]
    for number, start in enumerate(starts, 1):
        title, rest = page.blocks[start].starts_page, page.blocks[start + 1 :]
        body = takewhile(lambda b: b.kind in ("output", "figure") and not b.starts_page, rest)
        name = f"{page.name.partition('-')[0]}-{_slug(title)}-{number}"
        heading = pages.Block("text", f"<h1>{escape(title)}</h1>")
        yield Page(name, title, page.question, [heading, *body], page.year, page.estimator)


def _files(study: Study, jobs: Sequence[Job]) -> Iterator[tuple[str, bytes]]:
    prefix = "simulated-" if study.simulated else ""
    table = f"{prefix}effects.csv"
    yield table, as_csv(disclosure.screen(study, study.results.effects())).encode()
    code_style = pages.CODE_FORMAT.get_style_defs(".highlight")
    yield "report.css", (_TEMPLATES.get_template("report.css").render() + code_style).encode()
    site = _notebook_pages(jobs)
    leading = _leading(study, site)
    own = [part for page in leading for part in _own_pages(page)]
    # A question stands where the last of its numbered notebooks does.
    places = {page.question: place for place, page in enumerate(leading) if page.name[0] != "A"}
    shared = {
        "study": study,
        "title": abstract.title(study),
        "site": site,
        "menu": sorted([*leading, *own], key=lambda page: places.get(page.question, len(site))),
        "table": table,
        "version": version("mobex"),
        "plain_name": names.of_estimator,
        "introduction": notices.introduction,
    }
    for page in [*site, *own]:
        links: list[dict[str, str]] = []
        counts = Counter[str]()
        for block in page.blocks:
            folder = "figures" if block.kind == "figure" else "tables"
            if block.files:
                counts[folder] += 1
            parts = (page.name, _slug(block.caption), str(counts[folder]))
            name = f"{folder}/{prefix}{'-'.join(filter(None, parts))}"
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


def write_report(study: Study, jobs: Sequence[Job]) -> None:
    """Write the pages, and remove those of an earlier report."""
    folder, files = study.out / "report", dict(_files(study, jobs))
    for name, content in files.items():
        write_bytes(folder / name, content)
    for path in _earlier_files(folder, jobs):
        if path.relative_to(folder).as_posix() not in files:
            path.unlink(missing_ok=True)
