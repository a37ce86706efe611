import os

# Tests run in parallel already, and these matrices are too small to gain from threads.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from lab import chromium
from mobex.inputs import loading
from studies import StudyFiles
from worlds import make_world

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(autouse=True)
def no_study_in_memory():
    """Or else a test would skip the readers when the one before it had the same files."""
    loading._latest.clear()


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
