"""Flows in every layout give the network that the plain list of pairs gives."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import mobex
from mobex.inputs import formats, loading
from mobex.inputs.flows import totals
from mobex.inputs.formats import text
from mobex.prose.data import loose_ends


def assert_same_travel(study, other, year=None, other_year=None):
    data, expected = study.cross_section(year), other.cross_section(other_year)
    pd.testing.assert_series_equal(data.time_at_home, expected.time_at_home)
    pd.testing.assert_frame_equal(data.away, expected.away)


def square(files):
    return files.flows.pivot_table("weight", "origin", "destination", "sum")


@pytest.mark.parametrize(
    "write",
    [
        lambda matrix: matrix.to_csv("m.csv"),
        lambda matrix: matrix.fillna(0).rename_axis(None).to_csv("m.csv", sep=";", decimal=","),
        lambda matrix: matrix.add_prefix("X").iloc[::-1].to_csv("m.csv"),
        lambda matrix: (
            pd.concat([matrix, matrix.sum().to_frame("All").T]).assign(All=9).to_csv("m.csv")
        ),
    ],
    ids=["plain", "European", "from R", "with totals"],
)
def test_a_square_matrix(files, write):
    clean = files.load()
    write(square(files))
    files.settings["flows"] |= {"file": "m.csv", "format": "matrix"}
    assert_same_travel(files.load(), clean)
    square(files).iloc[:, 1:].to_csv("m.csv")
    with pytest.raises(mobex.InputError, match="only one of them: 00000"):
        files.load()


def test_numpy_and_scipy_archives(files):
    clean, matrix = files.load(), square(files).fillna(0)
    np.savez("dense.npz", hours=matrix.to_numpy(), geoid=matrix.index.astype(int))
    files.settings["flows"] |= {"file": "dense.npz", "weight": "hours", "ids": "geoid"}
    assert_same_travel(files.load(), clean)
    sparse.save_npz("sparse.npz", sparse.csr_array(matrix))
    matrix.index.to_series(name="id").to_csv("ids.csv", index=False)
    files.settings["flows"] |= {"file": "sparse.npz", "ids_file": "ids.csv"}
    assert_same_travel(files.load(), clean)


def test_the_acs_workbook(files):
    """Laid out as the Census Bureau's table 1, with simulated numbers."""

    def county(ids):
        return "01" + ids.str[2:]

    files.table["id"] = county(files.table["id"])
    flows = files.flows.assign(**files.flows[["origin", "destination"]].apply(county))
    flows["weight"] = (1000 * flows["weight"]).round()
    files.flows = pd.concat([flows, pd.DataFrame([("01003", "away", 500)], columns=flows.columns)])
    files.settings["flows"] |= {"measures": "people", "time_away": 0.24}
    clean, names = (
        files.load(),
        ["State FIPS Code", "County FIPS Code", "State Name", "County Name"],
    )
    rows = [
        ["Table 1. Residence County to Workplace County Commuting Flows"],
        *[["Universe: Workers 16 years and over."]] * 4,
        ["Residence", None, None, None, "Place of Work", None, None, None, "Commuting Flow"],
        [*names, *names, "Workers in Commuting Flow", " Margin of Error"],
        *(["01", o[2:], "A", "B", "001", d[2:], "A", "B", n, 9] for o, d, n in flows.to_numpy()),
        ["01", "003", "A", "B", None, None, "Canada", None, 200, 9],
        ["01", "003", "A", "B", "303", None, "Mexico", None, 300, 9],
        [],
        ["Footnotes:"],
        ["Source: simulated."],
    ]
    pd.DataFrame(map(pd.Series, rows)).to_excel("table1.xlsx", header=False, index=False)
    files.settings["flows"] |= {"file": "table1.xlsx", "format": "acs"}
    assert_same_travel(files.load(), clean)


def test_daily_files_add_up_however_each_spells_its_ids(files):
    clean, share = files.load(), np.random.default_rng(0).uniform(size=len(files.flows))
    files.flows.assign(weight=files.flows["weight"] * share).to_csv("day_1.csv", index=False)
    rest = files.flows.astype({"origin": int, "destination": int})
    rest.assign(weight=rest["weight"] * (1 - share)).to_csv("day_2.csv", index=False)
    files.settings["flows"]["file"] = "day_*.csv"
    assert_same_travel(files.load(), clean)


@pytest.mark.parametrize("name", ["flows.csv", "flows_{year}.csv"])
def test_each_year_has_the_flows_of_its_exposures(files, name):
    early, first = files.load(), files.flows
    files.flows = second = first.assign(weight=first["weight"] ** 2)
    late = files.load()
    first.to_csv("flows_1999.csv", index=False)
    second.to_csv("flows_2002.csv", index=False)
    files.flows = pd.concat([first.assign(year=1999), second.assign(year=2002)])
    files.settings["flows"]["file"] = name
    study = files.load()
    assert_same_travel(study, early, 2001, 2001)
    assert_same_travel(study, late, 2002, 2002)
    assert "1999 for 2001; 2002 for 2002" in str(loose_ends(study))


def test_tau_scaled_to_a_stated_mean(files):
    clean = files.load().cross_section()
    files.settings["flows"] |= {"measures": "people", "mean_time_at_home": 0.9}
    data = files.load().cross_section()
    assert data.time_at_home.mean() == pytest.approx(0.9)
    assert np.ptp((1 - data.time_at_home) / (1 - clean.time_at_home)) < 1e-12
    files.settings["flows"]["mean_time_at_home"] = 0.1
    with pytest.raises(mobex.InputError, match="cannot be as low"):
        files.load()


def test_tau_from_a_column_needs_no_home_rows(files):
    clean = files.load().cross_section()
    files.table["home"] = np.linspace(0.5, 0.9, 360)
    files.flows = files.flows.query("origin != destination")
    files.settings["flows"] |= {"measures": "people", "time_at_home": "home"}
    data = files.load().cross_section()
    np.testing.assert_allclose(data.time_at_home, files.table.query("year == 2001")["home"])
    pd.testing.assert_frame_equal(data.away, clean.away)
    files.table["home"] *= 100
    with pytest.raises(mobex.InputError, match="between 0 and 1"):
        files.load()


def test_a_split_area_divides_its_travel_but_invents_none(files):
    files.flows = pd.DataFrame(
        [("A", "A", 80), ("A", "00002", 20), ("00002", "00002", 6), ("00002", "A", 4)],
        columns=files.flows.columns,
    )
    links = pd.DataFrame({"old": "A", "new": ["00000", "00001"], "ratio": [0.75, 0.25]})
    links.to_csv("links.csv", index=False)
    files.settings["flows"]["crosswalk"] = {"file": "links.csv", "from": "old", "to": "new"}
    with pytest.raises(mobex.InputError, match="`share`"):
        files.load()
    files.settings["flows"]["crosswalk"]["share"] = "ratio"
    data = files.load().cross_section()
    assert data.time_at_home.tolist() == pytest.approx([0.8, 0.8, 0.6])
    assert data.mapping.alpha[[2]].toarray()[0, :3].tolist() == pytest.approx([0.75, 0.25, 0])


@pytest.fixture
def small_pieces(monkeypatch):
    for module, name, size in [
        (text, "SAMPLE_BYTES", 2000),
        (text, "CHUNK_BYTES", 1500),
        (formats, "CHUNK_ROWS", 70),
        (totals, "PENDING_ROWS", 100),
        (loading, "CACHED_FLOW_BYTES", 0),
    ]:
        monkeypatch.setattr(module, name, size)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("f.csv", {}),
        ("f.csv.gz", {"sep": ";", "decimal": ",", "encoding": "cp1252", "lineterminator": "\r\n"}),
        ("f.txt", {"sep": "\t", "encoding": "utf-16"}),
        ("f.parquet", {}),
    ],
)
def test_a_file_read_in_pieces(files, small_pieces, name, options):
    flows = files.flows.sample(frac=1, random_state=0).assign(place="Doña Ana")
    clean = mobex.CrossSection.from_frames(
        files.table.query("year == 2001"), flows, unit="id", outcome="y", exposures=["a", "b"]
    )
    (flows.to_parquet if name.endswith("parquet") else flows.to_csv)(name, index=False, **options)
    files.settings["flows"]["file"] = name
    for seed in (1, 2):  # the second is read from the cache
        files.settings["seed"] = seed
        pd.testing.assert_frame_equal(files.load().cross_section(2002).away, clean.away)


def test_rows_keep_their_numbers_across_pieces(files, small_pieces):
    files.write()
    lines = ["Simulated flows", *(files.folder / "flows.csv").read_text().splitlines()]
    lines[40:40] = ["", "00001,00002,1,,", "Note: simulated"]
    lines[499] = "00001,00002,-4"
    (files.folder / "flows.csv").write_text("\n".join(lines))
    with pytest.raises(mobex.InputError, match=r"row 500: .*'-4'"):
        mobex.load_study("study.yml")
