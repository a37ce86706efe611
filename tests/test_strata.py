"""Totals among strata, causes, and outcomes that cover several years."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mobex
from mobex.core.designs import design_of
from mobex.inputs.sections import counts_of
from mobex.inputs.source import Source
from mobex.inputs.tables import strata, wonder


@pytest.fixture
def ages(files):
    """Deaths and people by age, for one year, in `deaths.csv`."""
    files.table = files.table.query("year == 2002").drop(columns=["y", "people", "year"])
    del files.settings["columns"]["year"]
    files.settings["tables"].append({"file": "deaths.csv"})
    files.settings["outcome"] = {"kind": "count", "per": 1}
    rng = np.random.default_rng(0)
    rows = files.table[["id"]].merge(pd.Series(["0-14", "15-64", "65+"], name="age"), how="cross")
    return rows.assign(people=rng.integers(2000, 9000, 360), y=rng.integers(30, 90, 360))


def load(files, rows, footnotes=""):
    text = rows.to_csv(index=False, sep="\t", na_rep="Not Applicable") + footnotes
    (files.folder / "deaths.csv").write_text(text)
    return files.load()


def summed(rows):
    return rows.groupby("id", as_index=False)[["people", "y"]].sum()


@pytest.mark.parametrize("parts", [["0-14", "15-64", "65+"], ["0-14", "15-64"]])
def test_a_total_or_subtotal_is_refused_with_the_line_that_drops_it(files, ages, parts):
    files.settings["outcome"]["strata"] = "age"
    clean = load(files, ages).cross_section()
    rows = pd.concat([ages, summed(ages[ages["age"].isin(parts)]).assign(age="Insgesamt")])
    with pytest.raises(mobex.InputError, match=r"where_not: {age: \[insgesamt\]}"):
        load(files, rows)
    files.settings["tables"][1]["where_not"] = {"age": ["insgesamt"]}
    np.testing.assert_allclose(load(files, rows).cross_section().outcome, clean.outcome)


@given(st.integers(0, 999), st.integers(2, 20), st.sampled_from([1, 5]))
def test_only_the_total_is_taken_for_one_even_when_counts_are_rounded(seed, levels, base):
    rng = np.random.default_rng(seed)
    parts = pd.DataFrame(rng.poisson(rng.lognormal(6, 1, (60, 1)) * rng.gamma(9, 1, (60, levels))))
    table = (parts.assign(all=parts.sum(axis=1)) / base).round() * base
    strata.require_no_totals(table.drop(columns="all"), "age", "t.csv")
    with pytest.raises(mobex.InputError, match="rows of 'all' are the sum"):
        strata.require_no_totals(table, "age", "t.csv")


def test_a_stratum_is_one_however_it_is_typed_or_else_is_pointed_out(files, ages):
    files.settings["outcome"]["strata"] = "age"
    clean = load(files, ages).cross_section()
    ages.loc[[0, 1], "age"] = "0-14.", "1\N{FULLWIDTH DIGIT FIVE}-64"
    np.testing.assert_allclose(load(files, ages).cross_section().outcome, clean.outcome)
    ages.loc[0, "age"] = "0 to 14"
    assert load(files, ages).inputs.notes[0].examples == "0 to 14"


def test_deaths_of_unstated_age_are_left_out_and_counted(files, ages):
    files.settings["outcome"]["strata"] = "age"
    clean = load(files, ages).cross_section()
    unstated = summed(ages).assign(age="Not Stated", people=np.nan, y=2)
    study = load(files, pd.concat([ages, unstated]))
    np.testing.assert_allclose(study.cross_section().outcome, clean.outcome)
    assert "240 of the y" in study.inputs.notes[0].text


@pytest.fixture
def causes(ages):
    cause = ages["age"].map({"0-14": "I21", "15-64": "I50", "65+": "I63"})
    people = ages.groupby("id")["people"].transform("sum")
    return ages.assign(cause=cause, people=people).drop(columns="age")


def test_causes_add_up_over_one_population(files, ages, causes):
    with pytest.raises(mobex.InputError, match=r"differ in 'cause'.*`add_up: cause`"):
        load(files, causes)
    files.settings["outcome"]["strata"] = "cause"
    with pytest.raises(mobex.InputError, match=r"not strata.*`add_up: cause`"):
        load(files, causes)
    del files.settings["outcome"]["strata"]
    files.settings["tables"][1]["add_up"] = "cause"
    study, whole = load(files, causes), summed(ages)
    np.testing.assert_allclose(study.cross_section().outcome, whole["y"] / whole["people"])
    np.testing.assert_allclose(study.within({"cause": "I50"}).events, causes["y"][1::3])
    causes["y"] = causes["y"].astype(object).mask(causes.index == 0, "Suppressed")
    assert "00000" not in load(files, causes).cross_section().units


def test_add_up_refuses_a_total_and_different_people(files, ages, causes):
    files.settings["tables"][1]["add_up"] = "cause"
    with pytest.raises(mobex.InputError, match=r"'i00-i99' are the sum"):
        load(files, pd.concat([causes, summed(ages).assign(cause="I00-I99")]))
    with pytest.raises(mobex.InputError, match=r"outcome\.strata"):
        load(files, ages.rename(columns={"age": "cause"}))


def test_one_stratum_or_some_areas_need_no_second_file(files, ages):
    files.settings["outcome"]["strata"] = "age"
    study, old = load(files, ages), ages.query("age == '65+'").set_index("id")
    data, whole = study.within({"age": "65+", "zone": "north"}), study.cross_section()
    assert list(data.units) == list(files.table.query("zone == 'north'")["id"])
    np.testing.assert_allclose(data.outcome, (old["y"] / old["people"])[data.units])
    np.testing.assert_allclose(data.population, old["people"][data.units])
    np.testing.assert_allclose(data.away, whole.away.loc[data.units])
    with pytest.raises(mobex.InputError, match="unknown value '66'"):
        study.within({"age": 66})


def test_columns_of_causes_add_up_within_strata(files, ages):
    files.settings["outcome"]["strata"] = "age"
    clean = load(files, ages).cross_section()
    files.settings["derive"] = {"y": "heart + stroke"}
    rows = ages.assign(heart=ages["y"] - 7, stroke=7).drop(columns="y")
    np.testing.assert_allclose(load(files, rows).cross_section().outcome, clean.outcome)


@pytest.mark.parametrize(
    ("years_of_people", "keys", "footnotes"),
    [
        (5, {}, '"Year/Month: 2015; 2016; 2017; 2018; 2019"\n"Group By: County"\n'),
        (5, {"years": 5, "person_years": True}, ""),
        (1, {"years": 5}, ""),
    ],
)
def test_a_period_gives_a_years_rates_and_keeps_its_counts(
    files, ages, years_of_people, keys, footnotes
):
    rows = summed(ages)
    files.settings["outcome"] |= keys
    study = load(files, rows.assign(people=years_of_people * rows["people"]), footnotes)
    data = study.cross_section()
    np.testing.assert_allclose(data.population, rows["people"])
    np.testing.assert_allclose(data.outcome * data.population / data.events_per, rows["y"] / 5)
    np.testing.assert_allclose(counts_of(study.inputs, None, "y").cells["events"], rows["y"])
    design = design_of(data, mobility=True)
    np.testing.assert_allclose(design.outcome * design.people, rows["y"])


@pytest.mark.parametrize(
    ("footnotes", "years"),
    [
        ("Dataset: Deaths, 1999-2020\nGroup By: County", 22),
        ("Dataset: Deaths, 1999-2020\nGroup By: County; Year", 1),
        ("Year/Month: 2015\nGroup By: County", 1),
        ("Year/Month: 2019; 2020; Jan., 2021 ; Feb.,\n2021 ; May, 2021\nGroup By: State", 2.25),
        ("Dataset: People, 1990-2020\nYearly July 1st Estimates: 2019\nGroup By: County", 1),
        ("Ten-Year Age Groups: 5-14 years\nYear: 2018; 2019\nGroup By: County", 2),
        ("Source: a registry, 1999-2020", 1),
    ],
)
def test_wonders_footnotes_tell_the_period(footnotes, years):
    assert wonder.years_pooled(Source(pd.DataFrame(), "", False, footnotes=footnotes)) == years


def test_an_export_of_unknown_length_is_pointed_out(files, ages):
    footnotes = '"Dataset: Deaths, 2018 through Last Week"\n"Group By: County"\n'
    assert "`outcome.years`" in load(files, summed(ages), footnotes).inputs.notes[0].text


def test_wonders_xls_is_text(files):
    clean = files.load().cross_section()
    files.table.to_csv("export.xls", sep="\t", index=False)
    files.settings["tables"] = ["export.xls"]
    pd.testing.assert_series_equal(files.load().cross_section().outcome, clean.outcome)


def test_a_total_is_found_although_small_rows_are_omitted(files, ages):
    files.settings["outcome"]["strata"] = "age"
    rows = pd.concat([ages[ages["y"] >= 50], summed(ages).assign(age="Insgesamt")])
    with pytest.raises(mobex.InputError, match=r"where_not: {age: \[insgesamt\]}"):
        load(files, rows)


def test_a_rate_that_is_derived_from_person_years_is_a_years(files, ages):
    rows = summed(ages).rename(columns={"y": "deaths"})
    files.settings["outcome"] = {"kind": "rate", "per": 1, "years": 5, "person_years": True}
    files.settings["derive"] = {"y": "deaths / people"}
    data = load(files, rows).cross_section()
    np.testing.assert_allclose(data.outcome, rows["deaths"] / rows["people"])
    np.testing.assert_allclose(data.population, rows["people"] / 5)


def test_where_matches_codes_as_numbers_and_notes_a_value_that_no_row_has(files, ages):
    rows = summed(ages).assign(state=["02", "06", "11"] * 40)
    files.settings["tables"][1]["where"] = {"state": [6, 11, "1l"]}
    study = load(files, rows)
    assert len(study.cross_section()) == 80
    assert any("`where` names 1l" in note.text for note in study.inputs.notes)
