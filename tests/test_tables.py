"""Tables in every format and shape give the study that the clean one gives."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata
from hypothesis import given
from hypothesis import strategies as st

import mobex
from mobex.analyses import data_prep
from mobex.base.ids import Spellings
from mobex.prose import notices
from studies import assert_same


def excel(table, path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["Simulated"]}).to_excel(book, sheet_name="Read me", index=False)
        table.astype({"id": int}).to_excel(
            book, sheet_name="Data", index=False, startrow=3, startcol=1
        )
        book.sheets["Data"]["B1"] = "Table 1. Simulated deaths"
        book.sheets["Data"][f"B{len(table) + 6}"] = "Note: simulated."


def stata(table, path):
    names = {code: f"Area {code}" for code in range(120)}
    table.astype({"id": "int32"}).to_stata(path, write_index=False, value_labels={"id": names})


WRITERS = {
    "xlsx": excel,
    "dta": stata,
    "xpt": lambda table, path: pyreadstat.write_xport(table.astype({"id": float}), path),
    "rds": lambda table, path: rdata.write_rds(path, table.astype({"id": object, "zone": object})),
    "tsv.gz": lambda table, path: table.to_csv(path, sep="\t", index=False),
    "parquet": lambda table, path: table.set_index(["id", "year"]).to_parquet(path),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_formats(files, suffix):
    files.settings["columns"]["covariates"].append("zone")
    clean = files.load()
    WRITERS[suffix](files.table, files.folder / f"table.{suffix}")
    files.settings["tables"] = [f"table.{suffix}"]
    assert_same(files.load(), clean)


@pytest.mark.parametrize("suffix", [*WRITERS, "sas7bdat", "docx"])
def test_a_damaged_file_is_named(files, suffix):
    (files.folder / f"table.{suffix}").write_bytes(b"not a table" * 99)
    files.settings["tables"] = [f"table.{suffix}"]
    with pytest.raises(mobex.InputError, match=f"table.{suffix}"):
        files.load()


def test_a_file_for_each_year_with_its_own_names(files):
    clean = files.load()
    for year, rows in files.table.groupby("year"):
        parts = {"ST": rows["id"].str[:3].astype(int), "CO": rows["id"].str[3:].astype(int)}
        pd.DataFrame(parts | {"PM A": rows["a"]}).to_csv(f"air_v2_{year}.csv", index=False)
    files.table = files.table.drop(columns="a").assign(id="0500000US" + files.table["id"])
    entry = {"file": "air_*_{year}.csv", "unit": {"ST": 3, "CO": 2}, "columns": {"a": "PM A"}}
    files.settings["tables"].append(entry)
    assert_same(files.load(), clean)


def test_reading_options_override_what_is_detected(files):
    files.settings["columns"]["region"] = "zone"
    files.table["zone"], files.table.loc[300, "x1"] = "Łódź", np.nan
    clean = files.load()
    both = pd.concat([files.table.assign(sex="Total"), files.table.assign(sex="F", y=0)])
    options = {"sep": "~", "decimal": ",", "encoding": "cp1250", "na_rep": "-99", "index": False}
    both.set_index("sex").reset_index().to_csv("odd.csv", **options)
    entry = {"file": "odd.csv", "separator": "~", "decimal": ",", "encoding": "cp1250"}
    files.settings["tables"] = [entry | {"missing": -99, "where": {"sex": "Total"}}]
    assert_same(study := files.load(), clean)
    assert set(study.cross_section().region) == {"Łódź"}


@pytest.mark.parametrize("mark", ["", "NA", "n/a", "#N/A", "-", "..", "NULL", "Suppressed"])
def test_marks_for_missing_values(files, mark):
    files.table.loc[[130, 250], ["y", "x1"]] = np.nan
    clean = files.load()
    files.table = files.table.astype(object).fillna(mark)
    assert_same(files.load(), clean)


@pytest.mark.parametrize(("fill", "later"), [("carry", [0, 0]), ("interpolate", [0.25, 0.5])])
def test_wide_columns(files, fill, later):
    ids, rng = files.table["id"].unique(), np.random.default_rng(0)
    wide = pd.DataFrame(rng.normal(size=(120, 2)), ids, ["Pov_2000", "Pov_2004"]).rename_axis("id")
    wide.loc["00005", "Pov_2004"] = wide.loc["00006", "Pov_2000"] = np.nan
    wide.to_csv("wide.csv")
    entry = {"file": "wide.csv", "columns": {"poverty": "pov_{year}"}, "fill": fill}
    files.settings["tables"].append(entry)
    files.settings["columns"]["covariates"] = ["poverty"]
    study, start = files.load(), wide["Pov_2000"].dropna()
    for year, share in zip(study.years, later, strict=True):
        expected = start + share * (wide["Pov_2004"] - start).fillna(0)[start.index]
        found = study.cross_section(year).covariates["poverty"]
        assert found.to_dict() == pytest.approx(expected.to_dict())


def test_an_outcome_is_never_filled_and_a_filled_exposure_is_noted(files):
    files.table["y"] = files.table["control"] = np.arange(360) % 17
    files.table.loc[250, "y"] = files.table.loc[251:252, "control"] = np.nan
    files.settings["tables"] = [{"file": "table.csv", "fill": "carry"}]
    files.settings |= {"outcome": {"kind": "count"}, "negative_controls": ["control"]}
    study = files.load()
    assert len(study.cross_section(2002)) == 119
    assert len(study.variation(2002, outcome="control")) == 118
    assert "Years without a take it from" in notices.gaps(study, []).text


def test_counts_become_rates(files):
    files.table["y"] = np.arange(360) % 17
    files.settings["outcome"] = {"kind": "count"}
    data, rows = files.load().cross_section(2002), files.table.query("year == 2002")
    np.testing.assert_allclose(data.outcome, 1e5 * rows["y"] / rows["people"])
    np.testing.assert_allclose(data.events, rows["y"])


@pytest.fixture
def strata(files):
    """The young die at 1% and the old at 10%, times an area's own risk; age mixes differ."""
    rng, keys = np.random.default_rng(0), files.table[["id", "year"]]
    keys = keys.assign(risk=rng.integers(1, 4, 360))
    rows = keys.merge(pd.DataFrame({"age": ["young", "old"], "base": [0.01, 0.1]}), how="cross")
    rows["people"] = 100 * rng.integers(1, 30, 720)
    rows["y"] = (rows["people"] * rows["base"] * rows["risk"]).round()
    files.table = files.table.drop(columns=["y", "people"])
    files.settings["tables"] += ["deaths.csv", "people.csv"]
    files.settings["outcome"] = {"kind": "count", "per": 100, "strata": ["age"]}
    return rows


def with_strata(files, rows):
    rows[rows["y"] != 0].drop(columns="people").to_csv("deaths.csv", index=False)
    rows.drop(columns="y").to_csv("people.csv", index=False)
    return files.load().cross_section(2002)


def test_direct_standardisation_removes_the_age_mix(files, strata):
    pd.DataFrame({"age": ["old", "young"], "population": [1, 3]}).to_csv("std.csv", index=False)
    files.settings["outcome"] |= {"standardise": "direct", "standard": "std.csv"}
    data, last = with_strata(files, strata), strata.query("year == 2002").groupby("id")
    np.testing.assert_allclose(data.outcome, last["risk"].first() * (0.25 * 10 + 0.75 * 1))
    np.testing.assert_allclose(data.population, last["people"].sum())
    assert data.events is None


def test_indirect_standardisation_with_empty_and_suppressed_strata(files, strata):
    strata.loc[480, "y"] = 0
    strata.loc[482, "y"] = np.nan
    data, known = with_strata(files, strata), strata.dropna()
    rates = known.groupby("age")["y"].sum() / known.groupby("age")["people"].sum()
    first = strata.loc[480:481]
    ratio = first["y"].sum() / (first["people"] * first["age"].map(rates)).sum()
    assert data.outcome["00000"] == pytest.approx(
        ratio * 100 * known["y"].sum() / known["people"].sum()
    )
    assert "00001" not in data.units


def test_a_total_among_the_strata_is_refused(files, strata):
    with pytest.raises(mobex.InputError, match="counted twice"):
        with_strata(files, strata.replace("young", "All ages"))


def test_standard_errors_set_the_weights(files):
    rng = np.random.default_rng(0)
    files.table["se"] = np.tile([1.0, 10.0], 180)
    files.table["y"] = files.table["se"] * rng.normal(size=360)
    files.settings["columns"]["standard_error"] = "se"
    weights = files.load().fit(2002, "basis").units["weight"]
    assert weights.iloc[0] > 20 * weights.iloc[1]
    assert weights.nunique() == 2


def test_restriction_keeps_other_areas_as_destinations(files):
    files.settings["columns"]["region_prefix"] = 4
    files.table["id"] = files.table["id"].astype(int)
    whole = files.load().cross_section()
    files.settings["restrict"] = {"regions": [1, "0002"], "min_population": 300}
    data = files.load().cross_section()
    kept = whole.units[whole.units.str[:4].isin(["0001", "0002"]) & (whole.population >= 300)]
    assert 0 < len(kept) < 20
    pd.testing.assert_frame_equal(data.away, whole.away.loc[kept])
    files.settings["restrict"] = {"regions": ["Ohio"]}
    with pytest.raises(mobex.InputError, match="unknown region 'Ohio'"):
        files.load()


def test_exposure_windows(files):
    files.settings["exposure_lag"] = "1-2"
    study = files.load()
    assert study.years == [2002]
    expected = files.table.query("year < 2002").groupby("id")["a"].mean()
    np.testing.assert_allclose(study.cross_section().home["a"], expected)


def test_losing_a_whole_region_is_warned_of(files):
    files.settings["columns"]["region"] = "zone"
    files.table.loc[4, "x1"] = np.nan
    assert data_prep.lost_regions(files.load()) == {}
    files.table.loc[files.table["zone"] == "south", "x1"] = np.nan
    assert data_prep.lost_regions(files.load()) == {"no x1": ["south"]}
    files.table.loc[files.table.eval("zone == 'south' and year == 2002"), "y"] = np.nan
    assert data_prep.lost_regions(files.load())["no y"] == ["south"]


def halves(files):
    """Each area as two parts of unequal size, whose weighted means are the area's values."""
    parts = []
    for suffix, size, offset in (("1", 0.75, 1), ("2", 0.25, -3)):
        part = files.table.assign(
            id=files.table["id"] + suffix, people=files.table["people"] * size
        )
        part[["y", "a", "b", "x1", "x2"]] += offset
        parts.append(part)
    return pd.concat(parts)


def test_a_crosswalk_sums_people_and_averages_the_rest(files):
    whole = files.load().cross_section()
    files.table = halves(files)
    files.settings["tables"] = [{"file": "table.csv", "crosswalk": {"prefix": 5}}]
    data = files.load().cross_section()
    for name in ("outcome", "population", "home", "away", "covariates"):
        np.testing.assert_allclose(getattr(data, name), getattr(whole, name), atol=1e-9)
    del files.settings["columns"]["population"]
    with pytest.raises(mobex.InputError, match="`weight`"):
        files.load()


def test_old_codes_become_new_ones(files):
    clean = files.load()
    files.table["id"] = files.table["id"].replace("00017", "00999")
    files.write()
    text = (files.folder / "study.yml").read_text()
    entry = "{file: table.csv, crosswalk: {codes: {00999: 00017}}}"
    (files.folder / "study.yml").write_text(text.replace('"table.csv"', entry))
    study = mobex.load_study("study.yml")
    np.testing.assert_allclose(study.cross_section().away, clean.cross_section().away)


SPELLINGS = st.sampled_from(
    [lambda n: f"{n:05d}", str, lambda n: f"{n}.0", lambda n: f" {n:05d} ", float]
)


@given(
    st.lists(st.integers(1, 99_999), min_size=3, max_size=9, unique=True),
    SPELLINGS,
    SPELLINGS,
    SPELLINGS,
    st.randoms(),
)
def test_a_join_finds_each_area_however_it_is_spelled(numbers, unit, origin, destination, random):
    following = dict(zip(numbers, numbers[1:] + numbers[:1], strict=True))
    table = pd.DataFrame({"id": map(unit, numbers), "y": numbers, "w": numbers})
    rows = [(origin(n), destination(m), 1) for n in numbers for m in (n, following[n])]
    flows = pd.DataFrame(
        random.sample(rows, len(rows)), columns=["origin", "destination", "weight"]
    )
    data = mobex.CrossSection.from_frames(table, flows, unit="id", outcome="y", exposures=["w"])
    assert dict(zip(data.outcome, data.away["w"], strict=True)) == following


def test_an_id_in_two_spellings_within_a_column_is_ambiguous():
    spelled = Spellings(pd.Series(["01", "001", "02"]), pd.Series(["1", "2"]))
    assert list(spelled(pd.Series(["1", "2", "01"]))) == ["1", "02", "01"]


def test_another_columns_points_do_not_settle_a_semicolon_file(files):
    files.table["people"] = (1000 + files.table.index).map("{:,}".format).str.replace(",", ".")
    files.write()
    files.table.to_csv("table.csv", sep=";", index=False)
    with pytest.raises(mobex.InputError, match="'people': this could be a decimal mark"):
        mobex.load_study("study.yml")


def test_a_prefix_of_ids_that_may_all_have_lost_a_zero(files):
    files.settings["columns"]["region_prefix"] = 2
    for frame, column in [
        (files.table, "id"),
        (files.flows, "origin"),
        (files.flows, "destination"),
    ]:
        frame[column] = frame[column].astype(int) + 6001
    with pytest.raises(mobex.InputError, match="leading zero"):
        files.load()
    files.settings["tables"] = [{"file": "table.csv", "unit": {"id": 5}}]
    assert set(files.load().cross_section().region) == {"06"}


def test_a_crosswalk_adds_up_shares_and_asks_about_clashes(files):
    files.table = files.table.replace({"id": {"00000": "Z"}})
    links = pd.DataFrame({"from": "Z", "to": ["00000"] * 3 + ["00001"], "pop": 10})
    links.to_csv("links.csv", index=False)
    crosswalk = {"file": "links.csv", "from": "from", "to": "to", "share": "pop"}
    files.settings["tables"] = [{"file": "table.csv", "crosswalk": crosswalk}]
    with pytest.raises(mobex.InputError, match="unlisted: keep"):
        files.load()
    crosswalk["unlisted"] = "keep"
    split, whole = files.table["people"][[240, 241]]
    found = files.load().cross_section().population[:2]
    assert found.tolist() == pytest.approx([0.75 * split, whole + 0.25 * split])


def test_placeholder_rows_cost_nothing(files, strata):
    clean = with_strata(files, strata)
    unstated = strata.query("age == 'old'").assign(age="Not Stated", y=0.0, people=np.nan)
    padded = pd.concat([strata, unstated, strata[:2].assign(id="old", y=np.nan, people=np.nan)])
    padded.to_csv("wonder.csv", index=False, na_rep="Not Applicable")
    files.settings["tables"][1:] = [
        {"file": "wonder.csv", "crosswalk": {"codes": {"old": "00000"}}}
    ]
    np.testing.assert_allclose(files.load().cross_section(2002).outcome, clean.outcome)


def test_stata_labels_are_categories_but_never_ids(files):
    files.settings["columns"]["covariates"] = ["zone"]
    clean = files.load()
    files.table.astype({"zone": "category"}).to_stata("table.dta", write_index=False)
    names = dict.fromkeys(range(120), "Washington")
    flows = files.flows.astype({"origin": "int32", "destination": "int32"})
    flows.to_stata("flows.dta", value_labels={"origin": names, "destination": names})
    files.settings |= {"tables": "table.dta", "flows": {"file": "flows.dta", "measures": "time"}}
    assert_same(files.load(), clean)


@pytest.mark.parametrize("codes", [[-999, -888], [-999.99], [-99], [-666666666, -999999999]])
def test_stray_codes_for_missing_are_refused(files, codes):
    files.table.loc[range(len(codes)), "x1"] = codes
    with pytest.raises(mobex.InputError, match="code for missing"):
        files.load()
    files.table.loc[len(codes) :, "x1"] *= 0.9 * min(codes)  # now they are not far below the rest
    assert len(files.load().cross_section()) == 120


def test_a_code_for_missing_in_single_precision(files):
    files.write()
    files.table.loc[250, "x1"] = -999.9
    files.table.astype({"x1": "float32"}).to_parquet("table.parquet")
    files.settings["tables"] = [{"file": "table.parquet"}]
    with pytest.raises(mobex.InputError, match="code for missing"):
        files.load()
    files.settings["tables"][0]["missing"] = -999.9
    assert len(files.load().cross_section(2002)) == 119


def test_numbers_stored_as_text_in_a_workbook_have_their_own_decimal_mark(files):
    files.table["people"], files.table["x2"] = (
        10 * files.table.index + 850,
        1.125 + files.table.index,
    )
    clean = files.load()
    grouped = files.table["people"].map("{:,}".format).str.replace(",", ".")
    files.table.assign(people=grouped).to_excel("table.xlsx", index=False)
    files.settings["tables"] = [{"file": "table.xlsx"}]
    with pytest.raises(mobex.InputError, match="'people': this could be a decimal mark"):
        files.load()
    files.settings["tables"][0]["decimal"] = ","
    assert_same(files.load(), clean)


def test_money_is_no_category(files):
    files.table["x1"] = files.table.index % 9 * 1000 + 20_000
    clean = files.load()
    files.table["x1"] = files.table["x1"].map("£{:,}".format)
    assert_same(files.load(), clean)


@pytest.mark.parametrize("census", [False, True])
def test_a_part_without_a_row_of_deaths_is_not_taken_for_zero(files, census):
    parts = halves(files).assign(y=10).reset_index(drop=True)
    parts.loc[:, ["id", "year", "y"]].drop(index=600).to_csv("deaths.csv", index=False)
    files.table, files.settings["outcome"] = parts.drop(columns="y"), {"kind": "count"}
    files.settings["tables"] = [
        {"file": name, "crosswalk": {"prefix": 5}} for name in ("table.csv", "deaths.csv")
    ]
    if census:
        files.table.loc[files.table["year"] > 2000, "people"] = np.nan
        files.settings["tables"][0] |= {"fill": "carry", "weight": "equal"}
    study = files.load()
    assert list(study.cross_section(2001).events.round(6)) == [20] * 120
    assert list(study.cross_section(2001).units.difference(study.cross_section(2002).units)) == [
        "00000"
    ]


def test_a_code_that_only_the_deaths_still_use_loses_nothing(files):
    deaths = files.table[["id", "year"]].assign(y=np.arange(360) % 17)
    deaths.replace({"id": {"00017": "00999"}}).to_csv("deaths.csv", index=False)
    files.table, files.settings["outcome"] = files.table.drop(columns="y"), {"kind": "count"}
    renamed = {"crosswalk": {"codes": {"00999": "00017"}}}
    files.settings["tables"] = [{"file": name} | renamed for name in ("table.csv", "deaths.csv")]
    np.testing.assert_allclose(files.load().cross_section().events, deaths["y"][240:])


def test_a_small_area_may_have_no_deaths_but_a_missing_file_is_not_that(files, strata):
    strata.loc[[480, 481], ["people", "y"]] = [10, 0]
    assert with_strata(files, strata).outcome["00000"] == 0
    strata.loc[482:499, "y"] = 0
    assert list(with_strata(files, strata).units[:1]) == ["00010"]


def test_strata_add_up_the_columns_in_sums(files, strata):
    strata["smokers"] = strata["people"] / 10
    files.settings["columns"]["covariates"] = ["smokers"]
    files.settings["tables"][2] = {"file": "people.csv", "sums": "smokers"}
    strata.drop(columns=["people", "smokers"]).to_csv("deaths.csv", index=False)
    strata.drop(columns="y").to_csv("people.csv", index=False)
    data = files.load().cross_section()
    np.testing.assert_allclose(data.covariates["smokers"], data.population / 10)


def test_an_export_that_hides_the_people_without_deaths_is_refused(files, strata):
    text = strata.to_csv(sep="\t", index=False) + '"---"\n"Show Zero Values: False"\n'
    (files.folder / "wonder.txt").write_text(text)
    files.settings["tables"][1:] = ["wonder.txt"]
    with pytest.raises(mobex.InputError, match="Show Zero Values"):
        files.load()
