"""The workbook's notebooks, and what each declares about itself."""

import ast
import copy
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import jupytext
from jupytext.cli import jupytext as jupytext_cli
from nbformat import NotebookNode

from mobex.base import places
from mobex.base.digests import digest
from mobex.base.errors import InputError
from mobex.base.storage import write_json
from mobex.study.features import Needs
from mobex.study.study import Study

SUMMARY, NEEDS = "summary", "needs-"
# The runner sets these itself, so their values in a saved notebook do not matter to it.
SET_BY_RUNNER = ("study", "out", "year", "estimator", "early")
# For each pair of files, a digest of its cells when the two last agreed.
PAIRS = "pairs.json"


@dataclass(frozen=True)
class Notebook:
    path: Path
    content: NotebookNode

    @classmethod
    def read(cls, path: Path) -> Notebook:
        try:
            content = jupytext.read(path)
        except ValueError as error:
            raise InputError(f"{path} cannot be read as a notebook: {error}") from None
        for cell in content.cells:
            if cell.cell_type == "code":
                # Saved outputs may be another study's, and must not reach this one's report.
                cell.outputs = []
        return cls(path, content)

    @property
    def name(self) -> str:
        """`main_effects` for 05_main_effects."""
        return self.path.stem.partition("_")[2]

    @property
    def title(self) -> str:
        texts = (cell.source for cell in self.content.cells if cell.cell_type == "markdown")
        heading = re.search(r"^# (.+)", "\n".join(texts), re.MULTILINE)
        return heading[1] if heading else self.name

    def _statements(self, tag: str) -> list[ast.stmt]:
        cells = (cell for cell in self.content.cells if tag in cell.metadata.get("tags", []))
        try:
            return ast.parse("\n".join(cell.source for cell in cells)).body
        except SyntaxError as error:
            raise InputError(f"{self.path}: its {tag} cell is not Python: {error}") from None

    @cached_property
    def parameters(self) -> set[str]:
        """The names that its `parameters` cell sets; they decide whether it runs per year."""
        return {
            name for statement in self._statements("parameters") for name in _assigned(statement)
        }

    @cached_property
    def _declared(self) -> dict[str, Any]:
        assignments = (s for s in self._statements("declarations") if isinstance(s, ast.Assign))
        try:
            return {name: ast.literal_eval(s.value) for s in assignments for name in _assigned(s)}
        except ValueError:
            raise InputError(
                f"{self.path}: its declarations cell may hold only plain values."
            ) from None

    @property
    def needs(self) -> Needs:
        """Features of the study and abilities of the estimator, without which it does not run."""
        return self._declared.get("needs", [])

    @property
    def reads(self) -> list[str]:
        """The notebooks whose records or fits it uses. Those of its year run first."""
        return self._declared.get("reads", [])

    @property
    def is_slow(self) -> bool:
        return self._declared.get("slow", False)

    @property
    def is_appendix(self) -> bool:
        return not self.path.stem[0].isdigit()

    def runs_unasked(self, study: Study) -> bool:
        """The appendices, A1 onwards, run on request, which a feature of the study may be."""
        feature = self._declared.get("requested_by")
        return not self.is_appendix or (feature is not None and study.has(feature))

    @property
    def question(self) -> str:
        """What it stands under in the report's menu."""
        return self._declared.get("question", "More")

    def for_batch(self, study: Study) -> NotebookNode:
        """Without the cells that are tagged `interactive`, which a page has no use for.

        A tag such as `needs-policies` leaves a cell out of a study that lacks that feature; on a
        heading, it leaves out the whole section.
        """
        content, kept, skipped_level = copy.deepcopy(self.content), [], 0
        for cell in content.cells:
            tags = cell.metadata.get("tags", [])
            is_met = study.has(*(t.removeprefix(NEEDS) for t in tags if t.startswith(NEEDS)))
            heading = re.match("#+", cell.source) if cell.cell_type == "markdown" else None
            if heading and (not skipped_level or len(heading[0]) <= skipped_level):
                skipped_level = 0 if is_met else len(heading[0])
            if is_met and not skipped_level and "interactive" not in tags:
                kept.append(cell)
        content.cells = kept
        return content

    def _cells(self, without: str | None = None) -> list[tuple[str, str, list[str]]]:
        cells = (
            (c.cell_type, c.source.strip(), c.metadata.get("tags", [])) for c in self.content.cells
        )
        return [cell for cell in cells if cell[1] and without not in cell[2]]

    @cached_property
    def cells_digest(self) -> str:
        return digest(self._cells())

    @cached_property
    def run_digest(self) -> str:
        """A hash of all that a batch run of it depends on."""
        own = (s for s in self._statements("parameters") if not _is_set_by_runner(s))
        return digest(self._cells(without="parameters"), list(map(ast.unparse, own)))


def _assigned(statement: ast.stmt) -> set[str]:
    nodes = ast.walk(statement)
    return {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}


def _is_set_by_runner(statement: ast.stmt) -> bool:
    names = _assigned(statement)
    return bool(names) and names.issubset(SET_BY_RUNNER)


def find_notebooks() -> dict[str, Notebook]:
    """By name: a whole workbook's own; or else the package's, and over those any of the user's."""
    own = _in_folder(places.workbook_folder() / "notebooks")
    found = own if "data_prep" in own else _in_folder(places.PACKAGED / "notebooks") | own
    return dict(sorted(found.items(), key=lambda item: item[1].path.stem))


def pair_up() -> None:
    """Write each notebook of the workbook over its twin, where the two differ."""
    folder = places.workbook_folder() / "notebooks"
    for notebook in _in_folder(folder).values():
        twin = notebook.path.with_suffix(".py" if notebook.path.suffix == ".ipynb" else ".ipynb")
        if not twin.exists() or Notebook.read(twin).cells_digest != notebook.cells_digest:
            jupytext_cli(
                [
                    "--quiet",
                    "--to",
                    "ipynb" if twin.suffix == ".ipynb" else "py:percent",
                    str(notebook.path),
                ]
            )
    _in_folder(folder)


def _edited_twin(pair: list[Notebook], agreed: str | None) -> Notebook:
    """Of two files that differ, the one that has changed. Times of saving do not survive a copy."""
    changed = [twin for twin in pair if twin.cells_digest != agreed]
    if len(changed) > 1:
        raise InputError(
            f"{pair[0].path} and {pair[1].path.name} differ, and either may hold an edit. Bring "
            "the edits into one, and delete the other; JupyterLab writes both again on saving."
        )
    return changed[0]


def _in_folder(folder: Path) -> dict[str, Notebook]:
    """The numbered notebooks that take a `study`."""
    twins: dict[str, list[Notebook]] = {}
    for path in sorted(folder.glob("[0-9A][0-9]_*")):
        if path.suffix in (".py", ".ipynb") and "study" in (twin := Notebook.read(path)).parameters:
            twins.setdefault(path.stem, []).append(twin)
    before: dict[str, str] = {}
    with suppress(OSError, ValueError):
        before = json.loads((folder / PAIRS).read_bytes())
    agreed, notebooks = dict(before), dict[str, Notebook]()
    for stem, pair in twins.items():
        notebook = pair[0]
        if pair[0].cells_digest != pair[-1].cells_digest:
            notebook = _edited_twin(pair, before.get(stem))
        elif len(pair) > 1:
            agreed[stem] = notebook.cells_digest
        if notebooks.setdefault(notebook.name, notebook) is not notebook:
            raise InputError(f"{folder} has two notebooks named {notebook.name!r}; rename one.")
    if agreed != before:
        with suppress(OSError):  # The folder may be read-only.
            write_json(folder / PAIRS, agreed)
    return notebooks
