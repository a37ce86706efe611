"""The notebooks in a real JupyterLab, as a new user would try them."""

import re
import time

import pytest
from playwright.sync_api import expect

from lab import JupyterLab, run_all
from studies import small_demo

expect.set_options(timeout=60_000)

# It notes the threads that the chains run in.
LONG_FIT = """import sys, threading
chains = set()
threading.setprofile(lambda *_: (chains.add(threading.current_thread()), sys.setprofile(None)))
try:
    study.fit(2013, "bart", iterations=10**6, thin=1000)
finally:
    chains = [one for one in chains if one.name.startswith("ThreadPoolExecutor")]
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    with JupyterLab(folder, small_demo(folder)) as server:
        yield server


def do(page, command):
    page.evaluate(f"() => window.jupyterapp.commands.execute('{command}').then(() => null)")


def start_cell(page, index, source=None):
    """Runs a code cell, with other source if that is given, and does not wait for it."""
    page.evaluate(
        """([index, source]) => {
            const notebook = window.jupyterapp.shell.currentWidget.content;
            const cell = notebook.widgets.filter(cell => cell.model.type == "code").at(index);
            if (source) cell.model.sharedModel.setSource(source);
            notebook.deselectAll();
            notebook.activeCellIndex = notebook.widgets.indexOf(cell);
            window.ran = null;
            window.jupyterapp.commands.execute("notebook:run-cell").then(ok => window.ran = {ok});
        }""",
        [index, source],
    )
    return page.locator(".jp-CodeCell").nth(index).locator(".jp-OutputArea")


def run_cell(page, index, source=None):
    """Its output may be drawn a moment after it has run, so check that with `expect`."""
    output = start_cell(page, index, source)
    page.wait_for_function("window.ran", polling=100)
    return output


def test_a_control_redraws_and_its_figure_is_there_when_the_notebook_is_reopened(browser, lab):
    page = lab.open(browser, "03_exposures")
    run_all(page)
    sentence, picture = page.locator(".finding").first, page.locator(".jp-RenderedImage img").first
    for label, option in {
        "Exposure in": "2011, for outcomes in 2012",
        "Region": "New York",
    }.items():
        before = sentence.inner_text(), picture.get_attribute("src")
        page.get_by_label(label, exact=True).select_option(option)
        expect(sentence).not_to_have_text(before[0], timeout=120_000)
        expect(picture).not_to_have_attribute("src", before[1])
    expect(page.locator(".python-call")).to_contain_text("region == 'NY'")
    fits = """images => images.every(image => image.getBoundingClientRect().right
        <= image.closest('.jp-Cell').getBoundingClientRect().right)"""
    assert page.locator(".jp-OutputArea img").evaluate_all(fits)
    last = sentence.inner_text()
    do(page, "docmanager:save")
    page.evaluate("() => window.jupyterapp.shell.currentWidget.sessionContext.shutdown()")
    page.close()

    page = lab.open(browser, "03_exposures")
    lost = page.get_by_text("model not found")
    lost.wait_for(state="attached")
    expect(lost).to_be_hidden()
    expect(page.locator(".finding").first).to_have_text(last)
    expect(page.locator(".jp-RenderedImage img").first).to_be_visible()
    page.close()


def test_exploring_a_notebook(browser, lab):
    page = lab.open(browser, "04_positivity")
    run_all(page)
    run_cell(page, 0)
    expect(run_cell(page, -1, "study.name")).to_contain_text("demo")

    message = run_cell(page, -1, "study.fit(1900, 'basis')")
    expect(message).to_have_text(re.compile("^InputError: demo.yml: the year 1900 cannot be"))
    expect(message).not_to_contain_text("Traceback")

    output = start_cell(page, -1, LONG_FIT)
    under_way = re.compile(r"bart: mixture, with mobility: +[1-9]\d?%")
    expect(output).to_contain_text(under_way, timeout=240_000)
    expect(output).to_contain_text("left")
    do(page, "kernelmenu:interrupt")
    expect(output).to_contain_text("KeyboardInterrupt", timeout=2000)
    expect(output).not_to_contain_text("%|")
    time.sleep(0.5)
    left = run_cell(page, -1, "len(chains), sum(chain.is_alive() for chain in chains)")
    expect(left).to_contain_text("(2, 0)")
    page.close()
