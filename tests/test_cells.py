"""Cells and ids as publishers write them."""

import io
import unicodedata

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mobex
from mobex.base.ids import spelled_like
from mobex.base.output import as_csv
from mobex.inputs.file_schema import NeighbourFile, TableFile
from mobex.inputs.files import Folder
from mobex.inputs.formats import read_table
from mobex.inputs.neighbour_files import read_pairs
from mobex.inputs.source import Source
from studies import assert_same


def column(*cells, decimal=".", **options):
    frame = pd.DataFrame({"x": cells}, dtype="str")
    return Source(frame, "t.csv", False, decimal).under(TableFile(file="", **options))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["250,000+", "2,500-", "51235", "N", "(X)"], [250000, 2500, 51235, np.nan, np.nan]),
        (["$1,200", "-$5", "$ 7.50", "3"], [1200, -5, 7.5, 3]),
        (["12.5%", "0", "7 %"], [12.5, 0, 7]),
        (["80.3 p", "79 bep", ": c", ": z", ": @C", "81.0 "], [80.3, 79, *[np.nan] * 3, 81]),
    ],
)
def test_numbers_with_signs_and_flags(cells, expected):
    np.testing.assert_array_equal(column(*cells).covariate("x"), expected)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["12%", "0.13"], "units may differ"),
        (["$12", "€13"], "units may differ"),
        (["5", "12-", "7"], "minus sign after"),
        (["5", "12 m", "7"], r'missing: \["12 m"\]'),
        (["5", "<10", "7"], "not a number"),
    ],
)
def test_signs_that_change_a_number_are_refused(cells, cause):
    with pytest.raises(mobex.InputError, match=cause):
        column(*cells).numbers("x")


@given(
    st.lists(st.integers(1, 10**9), min_size=1, max_size=5),
    st.sampled_from(["{}", "${}", "{} €", "{}%", "{} p", "{}+"]),
    st.sampled_from(".,"),
)
def test_a_number_survives_its_decoration(cents, style, decimal):
    marks = str.maketrans(".,", ".," if decimal == "." else ",.")
    cells = [style.format(f"{n / 100:,.2f}".translate(marks)) for n in cents]
    assert column(*cells, decimal=decimal).numbers("x").tolist() == [n / 100 for n in cents]


@pytest.mark.parametrize("cells", [["0-64", "65+", "85+"], ["Y", "N", "N"], ["N", "N"]])
def test_labels_that_look_like_marks_stay_labels(cells):
    assert column(*cells).covariate("x").tolist() == cells


def test_top_codes_are_counted():
    source = column("250,000+", "9", "250,000+")
    source.numbers("x")
    assert "2 top or bottom codes" in source.notes[0].text


def test_na_is_a_code_only_among_codes_like_it():
    assert column("NA", "SA", "").covariate("x").fillna("").tolist() == ["NA", "SA", ""]
    assert column("NA", "SA", missing=["NA"]).covariate("x").isna().tolist() == [True, False]
    assert column("NA", "town").covariate("x").isna().tolist() == [True, False]


@given(st.lists(st.integers(100, 999_999_999), min_size=1, max_size=8, unique=True))
def test_ids_with_a_decimal_part_match_once_saved_as_numbers(numbers):
    ids = [f"{n // 100:07d}.{n % 100:02d}" for n in numbers]
    assert spelled_like(pd.Series(ids).astype(float), pd.Index(ids)).tolist() == ids


def test_ids_that_differ_by_a_last_zero_in_one_column_are_different():
    ids = pd.Series(["1.1", "1.10"])
    assert spelled_like(ids, pd.Index(ids)).tolist() == ["1.1", "1.10"]


def test_label_rows_and_rows_of_na_are_passed_over(files):
    clean = files.load()
    header, *rows = (files.folder / "table.csv").read_text().splitlines()
    names = header.split(",")
    labels = ",".join(f"Estimate!!{name.strip('12')}" for name in names)
    empty = ",".join("2002" if name == "year" else "NA" for name in names)
    (files.folder / "table.csv").write_text("\n".join([header, labels, *rows, empty, empty]))
    with (files.folder / "flows.csv").open("a") as flows:
        flows.write("NA,NA,NA\n")
    assert_same(study := mobex.load_study("study.yml"), clean)
    assert "no id and no values (2)" in study.inputs.notes[0].text


def test_a_line_may_be_longer_than_pythons_limit_on_a_cell(tmp_path):
    names = ",".join(f"{n:0700}" for n in range(200))
    (tmp_path / "wide.csv").write_text(f"id,{names}\n1,{names}\n")
    assert read_table(tmp_path / "wide.csv", TableFile(file=""), None).frame.shape == (1, 201)


def test_eurostats_packed_column(tmp_path):
    path = tmp_path / "demo.tsv"
    path.write_text("unit,sex,geo\\TIME_PERIOD\t2020 \nYR,F,AT11\t83.1 p\nYR,T,AT11\t80.3 \n")
    source = read_table(path, TableFile(file="", where={"sex": "T"}), "geo")
    assert (source.ids("geo").tolist(), source.numbers("2020").tolist()) == (["AT11"], [80.3])


def test_a_category_is_one_however_it_is_spelled(files):
    files.table["zone"] = files.table["zone"].replace("north", "région")
    files.settings["columns"]["covariates"] = ["zone"]
    clean = files.load()
    files.table.loc[[240, 242], "zone"] = "RÉGION", unicodedata.normalize("NFD", "région")
    assert_same(files.load(), clean)
    files.settings["tables"] = [{"file": "table.csv", "where": {"zone": "Région"}}]
    assert len(files.load().cross_section()) == 60


def test_a_table_of_points_without_coordinates_is_refused(files):
    files.table = files.table.assign(lon=np.nan, lat=40)
    files.settings["geometry"] = {"file": "table.csv", "x": "lon", "y": "lat"}
    study = files.load()
    with pytest.raises(mobex.InputError, match="coordinates are empty"):
        study.geography.shapes(study.inputs.units)


def test_an_empty_share_is_refused(files):
    (files.folder / "links.csv").write_text("a,b,share\n00001,00001,0.75\n00001,00002,\n")
    crosswalk = {"file": "links.csv", "from": "a", "to": "b", "share": "share"}
    files.settings["flows"]["crosswalk"] = crosswalk
    with pytest.raises(mobex.InputError, match="the share is empty"):
        files.load()


def test_an_island_in_the_adjacency_file_has_no_neighbours(tmp_path):
    lines = ["A, GA|13001|B, GA|13003|5", "C, HI|15001|||", "B, GA|13003|A, GA|13001|5"]
    header = "County Name|County GEOID|Neighbor Name|Neighbor GEOID|Length"
    (tmp_path / "adjacent.txt").write_text("\n".join([header, *lines]))
    pairs = read_pairs(NeighbourFile(file="adjacent.txt"), Folder(tmp_path))
    assert pairs.to_numpy().tolist()[1:] == [["13001", "13003"], ["13003", "13001"]]


def test_a_destination_that_means_home(files):
    clean = files.load()
    stays = files.flows["origin"] == files.flows["destination"]
    half = files.flows.assign(weight=files.flows["weight"].mask(stays, lambda own: own / 2))
    files.flows = pd.concat([half, half[stays].assign(destination="OD0000001")])
    assert "`flows.at_home`" in files.load().inputs.notes[0].text
    files.settings["flows"]["at_home"] = "OD0000001"
    study = files.load()
    np.testing.assert_allclose(study.cross_section().away, clean.cross_section().away)
    found, expected = (one.cross_section().time_at_home for one in (study, clean))
    np.testing.assert_allclose(found, expected)
    assert study.inputs.notes == []


def test_lodes_8(files):
    ids = files.table["id"].unique()
    blocks = pd.Series("4400700010" + ids, ids)
    home, work = (files.flows[end].map(blocks) for end in ("origin", "destination"))
    jobs = pd.DataFrame({"w_geocode": work, "h_geocode": home, "S000": files.flows["weight"]})
    jobs.assign(createdate=20230321).to_csv("ri_od_main_JT00_2021.csv.gz", index=False)
    pd.DataFrame({"tabblk2020": blocks, "zcta": ids}).to_csv("ri_xwalk.csv.gz", index=False)
    files.settings["flows"] |= {"measures": "people", "time_away": 0.24}
    clean, crosswalk = files.load(), {"file": "ri_xwalk.csv.gz", "from": "tabblk2010", "to": "zcta"}
    files.settings["flows"] |= {"file": "ri_od_*", "format": "lodes", "crosswalk": crosswalk}
    with pytest.raises(mobex.InputError, match="Did you mean 'tabblk2020'"):
        files.load()
    crosswalk["from"] = "tabblk2020"
    np.testing.assert_allclose(files.load().cross_section().away, clean.cross_section().away)


def test_csv_files_keep_numbers_and_disarm_formulas():
    cells = ["-0.25", "−1e-3", -2, "-1+1", "=A1", "@x"]
    text = as_csv(pd.DataFrame({"-x": cells, "count": pd.array([1, None, 3, 4, 5, 6], "Int64")}))
    found = pd.read_csv(io.StringIO(text), dtype=str)
    assert found["'-x"].tolist() == ["-0.25", "-1e-3", "-2", "'-1+1", "'=A1", "'@x"]
    assert found["count"].fillna("").tolist() == ["1", "", "3", "4", "5", "6"]
