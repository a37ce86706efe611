"""A real JupyterLab on loopback, driven through Chromium. The tests use it too."""

import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from playwright.sync_api import Browser, Page, sync_playwright

from data import ROOT

# As in an activated environment, where the `python3` kernel is this interpreter.
ACTIVATED = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
ADDRESS = r"(http://127.0.0.1:\d+/lab)(\?token=\w+)"
OPTIONS = [
    *("--no-browser", "--allow-root", "--ip=127.0.0.1", "--LabApp.news_url=None"),
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    *("--LabApp.extension_manager=readonly", "--LabApp.expose_app_in_browser=True"),
]


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


class JupyterLab:
    """Serves a copy of the notebooks from `folder`, with `study` in place of their demo."""

    def __init__(self, folder: Path, study: Path) -> None:
        shutil.copytree(ROOT / "notebooks", folder / "notebooks")
        (folder / "params").mkdir()
        shutil.copy(study, folder / "params" / "demo.yml")
        self.folder = folder
        own = {f"JUPYTER_{kind}_DIR": str(folder / kind) for kind in ("CONFIG", "RUNTIME", "DATA")}
        call, self._log = [sys.executable, "-m", "jupyterlab", *OPTIONS], folder / "lab.log"
        with self._log.open("w") as log:
            self._server = subprocess.Popen(call, cwd=folder, env=ACTIVATED | own, stderr=log)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._server.terminate()
        self._server.wait(60)

    def _address(self, notebook: str) -> str:
        for _ in range(600):
            if found := re.search(ADDRESS, self._log.read_text()):
                return f"{found[1]}/tree/notebooks/{notebook}.ipynb{found[2]}&reset"
            time.sleep(0.1)
        raise TimeoutError(self._log.read_text())

    def open(self, browser: Browser, notebook: str) -> Page:
        """Once its kernel is ready."""
        page = browser.new_page(viewport={"width": 1280, "height": 16000})
        page.set_default_timeout(240_000)
        page.goto(self._address(notebook))
        page.get_by_text("| Idle").wait_for()
        return page


def run_all(page: Page) -> None:
    """Returns when the last cell has run."""
    start = "window.jupyterapp.commands.execute('notebook:run-all-cells')"
    page.evaluate(f"() => {{ {start}.then(succeeded => window.ran = {{succeeded}}) }}")
    ran = page.wait_for_function("window.ran", polling=100).json_value()
    assert ran["succeeded"], page.inner_text(".jp-Notebook")[-2000:]
