"""The real notebooks, run in this process: far quicker than a kernel, and open to inspection."""

import ast
from dataclasses import dataclass
from unittest.mock import patch

import mobex
from mobex.base.output import Output
from mobex.plots.chart import Chart
from mobex.plots.explorers import Explorer
from mobex.workbook.notebooks import Notebook
from studies import ROOT


@dataclass
class Page:
    variables: dict
    shown: list

    def __getitem__(self, name):
        return self.variables[name]

    @property
    def outputs(self):
        return [one for one in self.shown if isinstance(one, Output)]

    @property
    def figures(self):
        return [one for one in self.shown if isinstance(one, Chart)]

    @property
    def text(self):
        """All that a reader could see: paragraphs, tables and their CSV files."""
        return "\n".join(f"{one.text}\n{one.csv}" for one in self.outputs).replace("\xa0", " ")


def run_notebook(name, study, edit=("", ""), interactive=False, **parameters):
    """`edit` replaces some of its source, as a reader would."""
    (path,) = (ROOT / "notebooks").glob(f"??_{name}.py")
    notebook, variables, shown = Notebook.read(path), {}, []
    loaded = (
        study if isinstance(study, mobex.Study) else mobex.load_study(study, parameters.get("out"))
    )
    cells = (notebook.content if interactive else notebook.for_batch(loaded)).cells
    assert any(edit[0] in cell.source for cell in cells)

    def display(*things):
        for thing in things:
            if isinstance(thing, Explorer):
                shown.extend([thing, Output("", thing.drawing.sentence), thing.drawing.figure])
            elif thing is not None:
                shown.append(thing.summary() if hasattr(thing, "summary") else thing)

    with patch("IPython.display.display", display):
        for cell in (cell for cell in cells if cell.cell_type == "code"):
            *body, last = ast.parse(cell.source.replace(*edit)).body
            if not isinstance(last, ast.Expr):
                body, last = [*body, last], ast.parse("None").body[0]
            exec(compile(ast.Module(body, []), path.name, "exec"), variables)
            display(eval(compile(ast.Expression(last.value), path.name, "eval"), variables))
            if "parameters" in cell.metadata.get("tags", []):
                variables |= {"study": study, **parameters}
    return Page(variables, shown)
