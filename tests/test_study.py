"""Reading and joining a study's files."""

import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mobex
from mobex.base.ids import Spellings
from studies import assert_same


def test_only_exposures_lag(files):
    study, table = files.load(), files.table.set_index(["year", "id"])
    assert study.years == [2001, 2002]
    data = study.cross_section(2002)
    assert data.units[1] == "00001"
    assert data.home["a"].to_dict() == table.loc[2001, "a"].to_dict()
    assert data.outcome.to_dict() == table.loc[2002, "y"].to_dict()
    assert data.covariates["x1"].to_dict() == table.loc[2002, "x1"].to_dict()


@pytest.mark.parametrize(
    ("settings", "years"),
    [
        ({"exposure_lag": 0}, [2000, 2001, 2002]),
        ({"exposure_lag": 2}, [2002]),
        ({"years": "2001-2002"}, [2001, 2002]),
        ({"years": 2001}, [2001]),
    ],
)
def test_years(files, settings, years):
    files.settings |= settings
    assert files.load().years == years


def test_a_study_without_years_is_one_cross_section(files):
    files.table = files.table.query("year == 2000").drop(columns="year")
    del files.settings["columns"]["year"]
    study = files.load()
    assert study.years == [None]
    assert study.cross_section().home["a"].tolist() == files.table["a"].tolist()


def test_the_shift_is_one_for_all_years(files):
    files.table.loc[files.table["year"] == 2002, "a"] *= 3
    expected = 0.05 * files.table.groupby("year")["a"].std().mean()
    assert files.load().shift().by["a"] == pytest.approx(expected)


def test_tables_join_on_unit_and_year_whatever_their_format(files):
    files.table["x2"] = files.table.groupby("id")["x2"].transform("first")
    whole, table = files.load(), files.table
    for year, rows in table.groupby("year"):
        rows[["id", "year", "a", "b"]].set_index("id").to_parquet(f"air_{year}.parquet")
    constant = table.drop_duplicates("id")[["id", "x2"]].astype({"id": float})
    constant.to_parquet("constant.parquet")
    files.table = table.drop(columns=["a", "b", "x2"]).sample(frac=1, random_state=0)
    files.settings["tables"] += ["air_*.parquet", "constant.parquet"]
    assert_same(files.load(), whole)


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", ";"),
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace(",", ", "),
        lambda text: text.replace("\n", "\n\n", 5) + ",,\n",
        lambda text: "Simulated data\n\n" + text,
        lambda text: text.upper(),
        lambda text: text.replace("\n", ",\n"),
        lambda text: text.replace("\n", ",\n").replace(",\n", "\n", 1),
        lambda text: "sep=;\n" + text.replace(",", ";"),
        lambda text: text + "\nSource: a simulation\n",
        lambda text: text.replace("\n", "\r"),
    ],
    ids=[
        "windows",
        "semicolons",
        "tabs",
        "spaces",
        "empty rows",
        "title",
        "capitals",
        "trailing",
        "trailing below the header",
        "Excel's hint",
        "footnote",
        "old Mac",
    ],
)
def test_files_as_people_save_them(files, resave):
    clean = files.load()
    for path in files.folder.glob("*.csv"):
        path.write_bytes(resave(path.read_text()).encode())
    assert_same(mobex.load_study("study.yml"), clean)


@pytest.mark.parametrize(("separator", "marks"), [(",", ",."), (";", ".,"), ("\t", " ,")])
def test_decimal_marks_and_thousands(files, separator, marks):
    files.table["people"] = (files.table["people"] * 10).round(1)
    clean, table = files.load(), files.table.copy()
    for column in table.select_dtypes(float):
        table[column] = table[column].map("{:,}".format).str.translate(str.maketrans(",.", marks))
    table.to_csv("table.csv", sep=separator, index=False)
    assert_same(mobex.load_study("study.yml"), clean)


@pytest.mark.parametrize(
    ("region", "encoding"),
    [("Rië Löbä", "utf-8"), ("冈妨垮断", "utf-8"), ("Doña Ana", "cp1252"), ("Łódź", "utf-16")],
)
def test_encodings(files, region, encoding):
    files.settings["columns"]["region"] = "zone"
    files.write()
    files.table.assign(zone=region).to_csv("table.csv", index=False, encoding=encoding)
    assert set(mobex.load_study("study.yml").cross_section().region) == {region}


def test_compressed_files_with_awkward_names(files):
    clean, name = files.load(), "it's [a] table.csv.gz"
    (files.folder / name).write_bytes(gzip.compress((files.folder / "table.csv").read_bytes()))
    files.settings["tables"] = [name]
    assert_same(files.load(), clean)


def test_ids_that_lost_their_zeros_still_match(files):
    clean = files.load()
    files.flows = files.flows.astype({"origin": int, "destination": float})
    assert_same(files.load(), clean)


@given(st.sets(st.integers(0, 99_999), min_size=1), st.sets(st.text("ab1-", min_size=1)))
def test_padding_never_merges_two_ids_of_one_column(numbers, words):
    padded = pd.Series([*(f"{number:05d}" for number in numbers), *words])
    bare = pd.Series([str(number) for number in numbers])
    spelled = Spellings(padded, bare)
    assert (spelled(padded).nunique(), spelled(bare).nunique()) == (padded.nunique(), len(bare))
    if not any(word.isdigit() for word in words):
        assert list(spelled(bare)) == list(padded[: len(bare)])


def test_text_covariates_are_categorical(files):
    files.table["code"] = ["01", "02", "10"] * 120
    files.settings["columns"]["covariates"] = ["zone", "code"]
    columns = files.load().cross_section().covariate_matrix().columns
    assert list(columns) == ["zone: north", "zone: south", "code: 01", "code: 02", "code: 10"]


def test_every_lost_unit_is_counted_with_its_reason(files):
    table = files.table.astype({"y": object}).set_index(["year", "id"])
    table.loc[(2002, ["00001", "00002"]), "y"] = [np.nan, "NA"]
    table.loc[(2001, ["00002", "00003"]), "b"] = np.nan
    table.loc[(2002, "00004"), "x2"] = np.nan
    table.loc[(2002, "00005"), "people"] = 0
    files.table = table.drop((2002, "00006")).reset_index()
    files.flows = files.flows.query("origin != '00007'")
    data = files.load().cross_section(2002)
    assert [(step.kept, step.reason, *step.lost) for step in data.join.steps if len(step.lost)] == [
        (117, "no y", "00001", "00002", "00006"),
        (116, "no b in 2001", "00003"),
        (115, "no x2", "00004"),
        (114, "no people, or zero", "00005"),
        (113, "no flows from it", "00007"),
    ]
    assert len(data) == 113
