"""The report: a folder of pages that opens anywhere, with no network."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from mobex.study.study import Study
from mobex.workbook import pages
from mobex.workbook.jobs import SUMMARY, Job
from mobex.workbook.runs import failure, is_current, last_run
from mobex.workbook.storage import write_bytes, write_text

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
        name, executed = "index" if job.notebook.name == SUMMARY else job.name, last_run(job)
        # The summary has just run, though another task of a job array may have outdated it.
        if executed is not None and (name == "index" or is_current(job, executed)):
            title = job.notebook.title
            # The kind of error alone: its message may quote data or paths.
            error = failure(executed).partition(":")[0]
            found[name] = Page(
                name, title, job.year, list(pages.blocks(executed)), job.estimator, error
            )
    return sorted(found.values(), key=lambda page: page.year or 0)


def _files(study: Study, site: list[Page]) -> Iterator[tuple[str, bytes]]:
    table = "simulated-effects.csv" if study.simulated else "effects.csv"
    yield table, (study.out / "effects.csv").read_bytes()
    code_style = pages.CODE_FORMAT.get_style_defs(".highlight")
    yield "report.css", (_TEMPLATES.get_template("report.css").render() + code_style).encode()
    shared = {"study": study, "site": site, "table": table, "version": version("mobex")}
    for page in site:
        links: list[dict[str, str]] = []
        counts = Counter[str]()
        for block in page.blocks:
            folder = "figures" if block.kind == "figure" else "tables"
            counts[folder] += bool(block.files)
            name = f"{folder}/{'simulated-' * study.simulated}{page.name}-{counts[folder]}"
            links.append({suffix: f"{name}.{suffix}" for suffix in block.files})
            yield from ((links[-1][suffix], content) for suffix, content in block.files.items())
        html = _TEMPLATES.get_template("page.html").render(shared, page=page, links=links)
        yield f"{page.name}.html", html.encode()


def write_report(study: Study, jobs: Sequence[Job]) -> Path:
    """Write the pages, remove those of an earlier report, and return the front page."""
    folder, listing = study.out / "report", study.out / ".report-files"
    earlier = set(listing.read_text("utf-8").splitlines()) if listing.exists() else set()
    files = dict(_files(study, _pages(jobs)))
    # Only files on this list are ever removed, so whatever the user adds to the folder stays.
    write_text(listing, "\n".join(sorted(earlier | files.keys())))
    for name, content in files.items():
        write_bytes(folder / name, content)
    for name in earlier - files.keys():
        (folder / name).unlink(missing_ok=True)
    write_text(listing, "\n".join(sorted(files)))
    return folder / "index.html"
