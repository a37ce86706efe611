"""Files as their publishers ship them, against totals worked out with plain Python."""

import csv
import functools
import gzip
import hashlib
import http.server
import socket
import threading
from collections import Counter

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr

import mobex
from mobex.inputs.downloads import FOLDER_VARIABLE
from mobex.inputs.file_schema import Flows
from mobex.inputs.files import Folder
from mobex.inputs.flows.reading import read_flows
from mobex.inputs.schema import Columns
from mobex.prose.data import loose_ends
from studies import ROOT, load


@pytest.fixture
def published(shared_data):
    return shared_data / "formats"


def rows_of(path, **options):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="latin-1") as file:
        return list(csv.DictReader(file, **options))


def study_of(folder, ids, **settings):
    """A study of some real areas, with simulated values in place of whatever it is not given."""
    rng, ids = np.random.default_rng(0), sorted(ids)
    table = pd.DataFrame(rng.normal(size=(len(ids), 2)), pd.Index(ids, name="id"), ["y", "w"])
    table.to_csv(folder / "table.csv")
    pd.DataFrame({"origin": ids, "destination": ids, "weight": 1}).to_csv(folder / "flows.csv")
    usual = {
        "tables": ["table.csv"],
        "columns": {"unit": "id", "outcome": "y"},
        "exposures": {"w": ["w"]},
        "flows": {"file": "flows.csv", "measures": "time"},
    }
    return load(folder, **(usual | settings))


def test_wonder(published, tmp_path):
    path = published / "wonder_assaults_1999-2019.txt"
    rows = [row for row in rows_of(path, delimiter="\t") if row["County Code"]]
    study = study_of(
        tmp_path,
        [row["County Code"] for row in rows],
        tables=["table.csv", {"file": path, "unit": "County Code"}],
        columns={"unit": "id", "outcome": "Deaths", "population": "Population"},
        outcome={"kind": "count"},
    )
    data = study.cross_section()
    # The export pools 1999 to 2019, so its Population is 21 years' worth.
    least = 21 * data.caveats[0].details["people"]
    large = [row for row in rows if row["Population"].isdigit() and int(row["Population"]) >= least]
    shown = [row for row in large if row["Deaths"].isdigit()]
    assert (len(study.inputs.units), len(data)) == (len(rows), len(shown))
    assert len(shown) > 0.99 * len(large) > 500
    assert 21 * data.events.sum() == pytest.approx(sum(int(row["Deaths"]) for row in shown))
    assert data.outcome["01003"] == pytest.approx(3.9, abs=0.05)
    suppressed = sum(row["Deaths"] == "Suppressed" for row in rows)
    assert f"{suppressed:,} marked 'suppressed'" in loose_ends(study)[0].text


def test_lodes_becomes_zcta_flows(published, tmp_path):
    zcta = {row["tabblk2010"]: row["zcta"] for row in rows_of(published / "ri_xwalk.csv.gz")}
    jobs = Counter()
    for path in published.glob("ri_od_*"):
        for row in rows_of(path):
            jobs[zcta.get(row["h_geocode"]), zcta[row["w_geocode"]]] += int(row["S000"])
    crosswalk = {"file": published / "ri_xwalk.csv.gz", "from": "tabblk2010", "to": "zcta"}
    flows = {"file": published / "ri_od_*_JT00_2019.csv.gz", "format": "lodes"}
    flows |= {"crosswalk": crosswalk, "measures": "people", "time_away": 0.24}
    study = study_of(tmp_path, set(zcta.values()) - {"99999"}, flows=flows)
    data = study.cross_section()
    for home in data.units:
        own = {work: count for (origin, work), count in jobs.items() if origin == home}
        leaving = 1 - own.pop(home, 0) / (sum(own.values()) + jobs[home, home])
        assert data.time_at_home[home] == pytest.approx(1 - 0.24 * leaving)
        known = pd.Series(own).drop("99999", errors="ignore")
        away = np.average(data.places["w"][known.index], weights=known)
        assert data.away["w"][home] == pytest.approx(away)
    assert len(data) > 70
    assert "state of work" in str(study.inputs.notes)


def test_daily_tract_flows_add_up_to_counties(published):
    visits = Counter()
    for path in published.glob("daily_*"):
        for row in rows_of(path):
            visits[row["geoid_o"][:5], row["geoid_d"][:5]] += float(row["pop_flows"])
    names = {"origin": "geoid_o", "destination": "geoid_d", "weight": "pop_flows"}
    flows = Flows(file="daily_*", crosswalk={"prefix": 5}, measures="people", time_away=1, **names)
    places, matrix = read_flows(flows, Columns(unit="id", outcome="y"), Folder(published)).by_year[
        None
    ]
    assert {(places[i], places[j]): n for (i, j), n in matrix.todok().items()} == +visits


def test_zip_codes_become_zctas(published, tmp_path):
    path = published / "ZIPCodetoZCTACrosswalk2019UDS.xlsx"
    links = pd.read_excel(path, dtype=str, engine="openpyxl").query("STATE == 'MA'")
    counts = pd.DataFrame({"id": links["ZIP_CODE"].astype(int), "people": 100})
    counts.to_csv(tmp_path / "people.csv", index=False)
    entry = {"file": "people.csv", "crosswalk": {"file": path, "from": "ZIP_CODE", "to": "ZCTA"}}
    columns = {"unit": "id", "outcome": "y", "population": "people"}
    study = study_of(tmp_path, set(links["ZCTA"]), tables=["table.csv", entry], columns=columns)
    assert (
        study.cross_section().population.to_dict() == (100 * links["ZCTA"].value_counts()).to_dict()
    )


def test_the_pm25_grid_becomes_county_means(published, counties_folder, tmp_path):
    shapes = gpd.read_parquet(counties_folder / "geometry.parquet").set_index("fips").geometry
    study = study_of(
        tmp_path,
        shapes.index,
        exposures={"pm25": ["pm25"]},
        grids={"pm25": published / "V5GL03.*.{year}01-{year}12.nc"},
        geometry={"file": counties_folder / "geometry.parquet", "unit": "fips"},
    )
    found = study.cross_section().home["pm25"]
    assert len(found) == len(shapes)
    grid, rng = xr.load_dataset(next(published.glob("*.nc")))["GWRPM25"], np.random.default_rng(0)
    for fips, shape in shapes.to_crs(4326).iloc[::150].items():
        x, y = rng.uniform(shape.bounds[:2], shape.bounds[2:], (40_000, 2)).T
        inside = shapely.contains_xy(shape, x, y)
        at = {"lon": xr.DataArray(x[inside]), "lat": xr.DataArray(y[inside])}
        assert found[fips] == pytest.approx(float(grid.sel(at, method="nearest").mean()), rel=0.004)


def edges_of(data):
    return {frozenset(data.units[pair]) for pair in data.graph.edges}


def test_the_census_adjacency_file(published, tmp_path):
    pairs, county, path = set(), None, published / "county_adjacency.txt.gz"
    for row in rows_of(path, delimiter="\t", fieldnames="abcd"):
        county = row["b"] or county
        pairs.add(frozenset([county, row["d"]]))
    data = study_of(tmp_path, set().union(*pairs), neighbours=path).cross_section()
    assert edges_of(data) == {pair for pair in pairs if len(pair) == 2}


@pytest.mark.parametrize("layout", ["gal", "header", "no header", "named"])
def test_gal_files_and_edge_lists(published, tmp_path, layout):
    neighbours = published / "virginia_queen.gal"
    lines = [line.split() for line in neighbours.read_text().splitlines()[1:]]
    pairs = [
        (a[0], b)
        for a, others in zip(lines[::2], lines[1::2], strict=True)
        for b in others
        if a[0] < b
    ]
    if layout != "gal":
        frame, neighbours = pd.DataFrame(pairs, columns=["a", "b"]), {"file": "edges.csv"}
        frame.to_csv(tmp_path / "edges.csv", header=layout != "no header", index=layout == "named")
        neighbours |= {"columns": ["a", "b"]} if layout == "named" else {}
    study = study_of(tmp_path, [line[0] for line in lines[::2]], neighbours=neighbours)
    assert edges_of(study.cross_section()) == set(map(frozenset, pairs))
    assert study.fit(None, "basis").spatial


def test_the_cardiovascular_study(shared_data, tmp_path, monkeypatch):
    monkeypatch.setenv(FOLDER_VARIABLE, str(shared_data / "us-cvd"))
    study = mobex.load_study(ROOT / "params" / "us-cvd.yml", tmp_path)
    assert (study.years, len(study.inputs.units)) == (list(range(1991, 2011)), 2132)
    assert len(study.geography.shapes(study.inputs.units)) == 2132
    then, now = (study.cross_section(year) for year in (2000, 2010))
    assert len(now) == 2132
    slope = np.polyfit(now.home["pm25"] - then.home["pm25"], now.outcome - then.outcome, 1)[0]
    assert slope == pytest.approx(10.574, abs=1e-3)
    assert study.cross_section(2005).covariates["poverty"]["01001"] == pytest.approx(
        (8.2 + 7.5) / 2
    )
    assert now.time_at_home["01001"] == pytest.approx(0.847866, abs=1e-6)


@pytest.fixture
def served(files, monkeypatch):
    """The small study, with its table on a loopback server."""
    monkeypatch.delenv(FOLDER_VARIABLE, raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    files.write()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=files.folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        checksum = hashlib.sha256((files.folder / "table.csv").read_bytes()).hexdigest()
        source = {"url": f"http://127.0.0.1:{server.server_port}/table.csv", "sha256": checksum}
        files.settings["downloads"] = {"folder": "fetched", "files": {"public.csv": source}}
        files.settings["tables"] = ["public.csv"]
        yield source
        server.shutdown()


def test_a_download_is_made_once_and_checked(files, served):
    assert len(files.load().cross_section()) == 120
    served["url"] += ".gone"
    assert len(files.load().cross_section()) == 120
    (files.folder / "fetched" / "public.csv").write_text("edited")
    with pytest.raises(mobex.InputError, match="checksum"):
        files.load()
    assert (files.folder / "fetched" / "public.csv").read_text() == "edited"


def test_a_download_with_the_wrong_checksum_is_not_kept(files, served):
    served["sha256"] = "0" * 64
    with pytest.raises(mobex.InputError, match="wrong checksum"):
        files.load()
    assert not (files.folder / "fetched" / "public.csv").exists()


def test_offline_the_message_says_what_to_put_where(files, served):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        served["url"] = f"http://127.0.0.1:{unanswered.getsockname()[1]}/table.csv"
        with pytest.raises(mobex.InputError, match=r"(?s)fetched.*public.csv, from http"):
            files.load()
