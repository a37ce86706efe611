"""Bad input stops `mobex run` and `mobex check` with one message, before any kernel starts."""

import numpy as np
import pandas as pd
import pytest

from mobex.base.errors import unknown
from mobex.workbook import cli, runs
from mobex.workbook.cli import main


def cell(frame, column, value):
    def spoil(files):
        table = getattr(files, frame).astype({column: object})
        table.loc[4, column] = value
        setattr(files, frame, table)

    return spoil


def key(path, value):
    def spoil(files):
        *sections, last = path.split(".")
        settings = files.settings
        for section in sections:
            settings = settings[section]
        settings[last] = value

    return spoil


def frame(name, change):
    return lambda files: setattr(files, name, change(getattr(files, name)))


def second_table(**columns):
    def spoil(files):
        pd.DataFrame(columns).to_csv("extra.csv", index=False)
        files.settings["tables"].append("extra.csv")

    return spoil


CASES = {
    "missing file": (key("tables", ["tabel.csv"]), ["tabel.csv", "no such file"]),
    "missing column": (key("columns.outcome", "deaths"), ["table.csv", "'deaths'"]),
    "missing id column": (key("columns.unit", "idd"), ["table.csv", "Did you mean 'id'"]),
    "missing year column": (key("columns.year", "yr"), ["table.csv", "'yr'"]),
    "missing flow column": (key("flows.weight", "hours"), ["flows.csv", "'hours'"]),
    "missing shapes": (key("geometry", {"file": "map.gpkg"}), ["map.gpkg", "no such file"]),
    "shapes that are none": (key("geometry", {"file": "table.csv"}), ["table.csv", "no shapes"]),
    "mistyped key": (key("exposure_lags", 1), ["study.yml", "Did you mean 'exposure_lag'"]),
    "mistyped inner key": (key("flows.wieght", "w"), ["`flows`", "Did you mean 'weight'"]),
    "mistyped year": (key("years", [2012]), ["2012", "2001, 2002"]),
    "year without earlier exposure": (key("years", [2000]), ["table.csv", "'a' for 1999"]),
    "mistyped estimator": (key("estimators", ["brat"]), ["study.yml", "Did you mean 'bart'"]),
    "option of another estimator": (key("options", {"ipw": {"trees": 5}}), ["ipw", "'trees'"]),
    "people taken for time": (key("flows.measures", "people"), ["time_away"]),
    "rate without denominator": (key("outcome", {"kind": "rate"}), ["`per`"]),
    "name that is a path": (key("name", "../up"), ["cannot be a name"]),
    "name that is a formula": (key("exposures", {"=1+1": ["a"]}), ["cannot be a name"]),
    "exposure as covariate": (key("columns.covariates", ["a"]), ["a has two roles"]),
    "duplicate unit-years": (cell("table", "id", "00003"), ["table.csv", "'id'", "row 5", "row 6"]),
    "empty id": (cell("table", "id", None), ["table.csv", "'id'", "row 6"]),
    "empty year": (cell("table", "year", None), ["table.csv", "'year'", "row 6", "00004"]),
    "negative flow": (cell("flows", "weight", -2), ["flows.csv", "'weight'", "row 6", "-2"]),
    "missing flow": (cell("flows", "weight", None), ["flows.csv", "'weight'", "row 6"]),
    "infinite value": (cell("table", "b", np.inf), ["table.csv", "'b'", "row 6", "00004"]),
    "infinite covariate": (cell("table", "x1", "-inf"), ["table.csv", "'x1'", "row 6"]),
    "text among numbers": (cell("table", "x1", "1,5"), ["table.csv", "'x1'", "row 6", "1,5"]),
    "negative population": (cell("table", "people", -9), ["table.csv", "'people'", "row 6"]),
    "flow ids that match nothing": (
        frame("flows", lambda f: f.assign(origin="z" + f["origin"])),
        ["flows.csv", "'origin'", "z00000", "table.csv"],
    ),
    "table ids that match nothing": (second_table(id=["q"], v=[1]), ["extra.csv", "'id'", "(q)"]),
    "tables that disagree": (second_table(id=["00001"], x1=[9]), ["extra.csv", "'x1'", "00001"]),
    "constant exposure": (frame("table", lambda t: t.assign(b=0.1)), ["table.csv", "'b'", "0.1"]),
    "exposure set by covariates": (
        frame("table", lambda t: t.assign(x1=t["id"].astype(int), a=2 * t["id"].astype(int))),
        ["table.csv", "'a'", "determine"],
    ),
    "too few rows": (
        frame("table", lambda t: t[t["id"] < "00020"]),
        ["table.csv", "20 usable rows", "at least"],
    ),
    "lag longer than the panel": (key("panel_lags", [4]), ["`panel_lags` holds 4", "2001 to 2002"]),
    "missing subgroup column": (key("subgroups", ["zones"]), ["table.csv", "Did you mean 'zone'"]),
    "unknown component": (key("components", {"c": ["a", "z"]}), ["components.c", "a, z"]),
    "spatial without shapes": (key("spatial", True), ["needs `geometry`"]),
    "missing-value code": (cell("table", "a", -999), ["table.csv", "'a'", "row 6", "missing"]),
    "covariate that is mostly an unknown mark": (
        frame(
            "table", lambda t: t.assign(x1=t["x1"].astype(object).mask(t.index < 300, "Withheld"))
        ),
        ["table.csv", "'x1'", "Withheld"],
    ),
    "flows with a bad year": (
        frame("flows", lambda f: f.assign(year="2019/20")),
        ["flows.csv", "'year'"],
    ),
    "few home-to-home flows": (
        frame("flows", lambda f: f.query("origin != destination | origin < '00002'")),
        ["flows.csv", "2 of 120"],
    ),
    "two missing-value codes": (
        frame(
            "table", lambda t: t.assign(x1=t["x1"].mask(t.index < 2, -333333333 * (t.index + 2)))
        ),
        ["table.csv", "'x1'", "code for missing"],
    ),
    "filter that keeps nothing": (
        key("tables", [{"file": "table.csv", "where": {"zone": "Nort"}}]),
        ["`where.zone`", "Did you mean 'north'"],
    ),
    "no rows": (frame("table", lambda t: t[:0]), ["table.csv", "no rows"]),
    "no flows": (frame("flows", lambda f: f[:0]), ["flows.csv", "no rows"]),
}


@pytest.fixture(autouse=True)
def no_kernels(monkeypatch):
    monkeypatch.setattr(runs, "_execute", lambda job, *_: pytest.fail(f"{job.name} was started"))


def assert_refused(capsys, arguments, fragments):
    assert main(arguments) == 2
    message = capsys.readouterr().err
    assert message.count("mobex: ") == 1
    assert [fragment for fragment in fragments if fragment not in message] == [], message


@pytest.mark.parametrize("command", ["check", "run"])
@pytest.mark.parametrize("case", CASES)
def test_bad_study(files, capsys, command, case):
    spoil, fragments = CASES[case]
    spoil(files)
    assert_refused(capsys, [command, str(files.write())], fragments)


@pytest.mark.parametrize(
    ("option", "value", "hint"),
    [
        ("--year", "2020", "2001, 2002"),
        ("--year", "2oo1", "2001, 2002"),
        ("--estimator", "basic", "'basis'"),
        ("--notebook", "main_effect", "'main_effects'"),
    ],
)
def test_bad_option(files, capsys, option, value, hint):
    assert_refused(capsys, ["run", str(files.write()), option, value], [value, hint])


@pytest.mark.parametrize(
    ("text", "hint"),
    [("name: [", "not valid YAML"), ("seed: 1\nseed: 2", "duplicate key"), ("", "expected keys")],
)
def test_bad_yaml(files, capsys, text, hint):
    files.write().write_text(text)
    assert_refused(capsys, ["check", "study.yml"], ["study.yml", hint])


def test_an_unquoted_separator_does_not_shift_columns_silently(files, capsys):
    files.write()
    table = files.folder / "table.csv"
    table.write_text(table.read_text().replace(",00004,", ",00004,1,", 1))
    assert_refused(capsys, ["check", "study.yml"], ["table.csv", "more cells", "row 6"])


def test_an_open_quote_does_not_swallow_rows(files, capsys):
    files.write()
    table = files.folder / "table.csv"
    lines = table.read_text().splitlines()
    lines[5], lines[25] = lines[5].replace(",north", ',"north'), lines[25] + '"'
    table.write_text("\n".join(lines))
    assert_refused(capsys, ["check", "study.yml"], ["table.csv", "quote", "row 6"])


def test_an_ambiguous_thousand_is_not_guessed(files, capsys):
    files.write()
    (files.folder / "flows.csv").write_text("origin;destination;weight\n1;1;1.234\n1;2;56\n")
    assert_refused(capsys, ["check", "study.yml"], ["flows.csv", "thousands", "1.234"])


def test_a_good_study_passes_and_nothing_is_written(files, capsys):
    files.table.loc[200, "y"] = np.nan
    assert main(["check", str(files.write())]) == 0
    assert "1 with no y" in capsys.readouterr().out
    assert not (files.folder / "outputs").exists()


def test_one_check_reports_every_independent_fault(files, capsys):
    for spoil in (
        cell("table", "b", "high"),
        cell("table", "x2", -999),
        cell("table", "id", "00003"),
        key("columns.population", "peeple"),
        cell("flows", "weight", -2),
        key("geometry", "table.csv"),
    ):
        spoil(files)
    causes = ["'b'", "`missing: [-999]`", "more than one row", "'people'?", "negative", "no shapes"]
    assert_refused(capsys, ["check", str(files.write())], ["6 faults", *causes])


def test_repeated_rows_name_the_year_when_that_tells_them_apart(files, capsys):
    del files.settings["columns"]["year"]
    causes = ["differ in 'year'", "`columns.year`"]
    assert_refused(capsys, ["check", str(files.write())], causes)


def test_the_check_takes_an_output_folder(files, monkeypatch):
    folders = []
    monkeypatch.setattr(cli, "check_report", lambda study: folders.append(study.out))
    assert main(["check", str(files.write()), "--out", "elsewhere"]) == 0
    assert [folder.resolve() for folder in folders] == [files.folder / "elsewhere"]


@pytest.mark.parametrize("typed", ["EP_POVV", "ep_povv"])
def test_a_mistyped_name_gets_a_hint_whatever_its_case(typed):
    assert "Did you mean 'EP_POV'?" in unknown("column", typed, ["EP_POV", "population"])
