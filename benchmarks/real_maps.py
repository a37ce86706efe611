"""Real exposures, covariates, flows, populations and maps, for outcomes that are simulated."""

import json
import os
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from ruamel.yaml import YAML
from scipy.spatial.distance import pdist, squareform

import mobex

ROOT = Path(__file__).parents[1]
# It holds the folders us-counties and us-cvd; docs/performance.md says what is in them.
DATA = Path(os.environ.get("MOBEX_BENCH_DATA", ROOT.parent / "shared" / "data"))
COUNTY_COVARIATES = [
    *("pct_65plus", "pct_white", "pct_black", "pct_hispanic", "median_income", "pct_poverty"),
    *("pct_no_highschool", "log_density", "pct_obese"),
]


def _counties() -> dict[str, object]:
    folder = DATA / "us-counties"
    roles = {"unit": "fips", "year": "year", "outcome": "deaths_per_100", "region": "state"}
    return {
        "tables": [str(folder / "panel.parquet")],
        "columns": roles | {"population": "population_65plus", "covariates": COUNTY_COVARIATES},
        "outcome": {"kind": "rate", "per": 100},
        "exposures": {"pm25": ["pm25"], "mixture": ["bc", "om", "so4", "no2", "o3"]},
        "flows": {"file": str(folder / "flows.parquet"), "weight": "workers"}
        | {"measures": "people", "time_away": 0.24},
        "geometry": str(folder / "geometry.parquet"),
    }


@cache
def study(name: str) -> mobex.Study:
    """`us-counties`, `us-cvd` or `demo`."""
    folder = Path(tempfile.mkdtemp(prefix="mobex-bench-"))
    if name == "us-counties":
        settings = _counties()
    else:
        settings = YAML(typ="safe").load(ROOT / "params" / f"{name}.yml")
    if name == "us-cvd":
        settings["downloads"]["folder"] = str(DATA / name)
    (folder / "study.yml").write_text(json.dumps(settings))
    return mobex.load_study(folder / "study.yml", folder / "out")


def kilometres(data: mobex.CrossSection) -> np.ndarray:
    assert data.graph is not None
    return squareform(pdist(data.graph.coordinates)) / 1000
