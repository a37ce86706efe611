import gc
import os

# Tests run in parallel already, and these matrices are too small to gain from threads.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

# Or else each command and kernel would compile the library again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

# One folder for this process and the kernels, so that each model is compiled once.
os.environ.setdefault("PYTENSOR_FLAGS", f"compiledir={os.path.expanduser('~/.pytensor/mobex')}")

import shutil
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from hypothesis import settings

from lab import chromium
from mobex.inputs import loading
from mobex.workbook.backends import Local
from studies import StudyFiles
from worlds import make_world

gc.set_threshold(20_000)  # as in the kernels of `mobex run`
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(autouse=True)
def no_study_in_memory():
    """Or else a test would skip the readers when the one before it had the same files."""
    loading._latest.clear()


@pytest.fixture(scope="session", autouse=True)
def warm_kernels():
    """Commands that run in this process share their kernels, whose imports outlast a small run."""
    with closing(Local(1)) as lasting:

        def borrowed(capacity):
            return SimpleNamespace(capacity=capacity, run=lasting.run, close=lambda: None)

        with patch("mobex.workbook.runner.Local", borrowed):
            yield


@pytest.fixture(scope="session")
def world():
    return make_world(seed=0)


@pytest.fixture(scope="session")
def data(world):
    return world.data()


@pytest.fixture
def files(tmp_path, monkeypatch):
    """A small valid study, to be changed and then written."""
    monkeypatch.chdir(tmp_path)
    return StudyFiles(tmp_path)


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the public county data are not beside this checkout")
    return SHARED_DATA


@pytest.fixture(scope="session")
def cases(shared_data):
    return shared_data.parent / "cases"


@pytest.fixture(scope="session")
def counties_folder(shared_data):
    return shared_data / "us-counties"


@pytest.fixture(scope="module")
def browser():
    if shutil.which("chromium") is None:
        pytest.skip("chromium is not on PATH")
    with chromium() as launched:
        yield launched


def pytest_collection_modifyitems(items):
    """The longest files go first, so that neither worker waits for the other at the end."""
    longest = ["test_run", "test_resilience", "test_staleness", "test_pymc", "test_counties"]
    items.sort(key=lambda item: item.path.stem not in longest)
