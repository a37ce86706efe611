"""An executed notebook as blocks of HTML that need no script and no network."""

import base64
import re
from collections.abc import Iterator, Mapping
from html import escape, unescape
from types import MappingProxyType
from typing import NamedTuple

from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin
from nbformat import NotebookNode
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from mobex.base.output import CSV, PAGE, PDF

# The injected parameters hold this computer's paths, and the last are papermill's error notices.
HIDDEN_TAGS = {"parameters", "injected-parameters", "declarations", "papermill-error-cell-tag"}
CODE_FORMAT = HtmlFormatter(style="friendly", nobackground=True)


def _mathml(latex: str, options: dict[str, bool]) -> str:
    return convert(latex, display="block" if options["display_mode"] else "inline")


_MARKDOWN = MarkdownIt("commonmark").enable("table").use(dollarmath_plugin, renderer=_mathml)


class Block(NamedTuple):
    """`kind` is text, code, output or figure. A figure's `html` only describes it."""

    kind: str
    html: str
    files: Mapping[str, bytes] = MappingProxyType({})  # a figure or a table, by suffix
    width: int | None = None
    starts_page: str = ""  # the title of a page that begins here, and ends with its cell

    @property
    def caption(self) -> str:
        if self.kind == "figure":
            return unescape(self.html)
        found = re.search("<caption>(.*?)</caption>", self.html, re.DOTALL)
        return unescape(found[1]) if found else ""


def blocks(notebook: NotebookNode) -> Iterator[Block]:
    for cell in notebook.cells:
        if HIDDEN_TAGS.intersection(cell.metadata.get("tags", [])):
            continue
        if cell.cell_type == "markdown":
            yield Block("text", _MARKDOWN.render(cell.source))
        elif cell.cell_type == "code" and cell.source.strip():
            yield Block("code", highlight(cell.source, PythonLexer(), CODE_FORMAT))
            yield from filter(None, map(_output, cell.outputs))


def _output(output: NotebookNode) -> Block | None:
    """Warnings and tracebacks stay in the executed notebook: they name this computer's files."""
    data = output.get("data", {})
    if "image/png" in data:
        kinds = {"png": "image/png", "pdf": PDF}
        files = {
            suffix: base64.b64decode(data[kind]) for suffix, kind in kinds.items() if kind in data
        }
        width = output.metadata.get("image/png", {}).get("width")
        return Block("figure", escape(data.get("text/plain", "")), files, width)
    if data.get("text/html") == "":
        return None
    if "text/html" in data:
        # With the mark by which Excel knows UTF-8.
        files = {"csv": data[CSV].encode("utf-8-sig")} if CSV in data else {}
        return Block("output", data["text/html"], files, starts_page=data.get(PAGE, ""))
    if "text/markdown" in data:
        return Block("text", _MARKDOWN.render(data["text/markdown"]))
    text = output.text if output.get("name") == "stdout" else data.get("text/plain")
    return Block("output", f"<pre>{escape(text)}</pre>") if text else None
