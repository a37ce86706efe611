"""One answer on the front page, in the study's own words."""

import io
import re
from itertools import product

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import mobex
from mobex import plots
from mobex.analyses import data_prep, gate
from mobex.core.effects import differ
from mobex.prose import descriptions
from studies import StudyFiles, command
from workbooks import run_notebook

NOTEBOOKS = ["exposures", "positivity", "main_effects", "robustness", "gate", "sensitivity"]


def with_rates(files):
    """Deaths per 100 that rise with last year's `a`, under names that no reader should see."""
    table = files.table
    before = table.groupby("id")["a"].shift().fillna(1)
    table["y"] = 2 * np.exp(0.1 * before + 0.01 * (table["y"] - 20))
    table["older"], table["younger"] = table["people"] * (table["a"] > 1), table["people"] / 2
    files.table = table.rename(columns={"a": "raw_a", "b": "raw_b", "x1": "raw_x"})
    files.settings["columns"] |= {"covariates": ["raw_x", "x2"], "region": "zone"}
    files.settings |= {
        "title": "Soot & deaths",
        "description": "Older people on a ring road.",
        "labels": {"raw_a": "soot", "raw_b": "dust", "raw_x": "poverty", "id": "villages"},
        "exposures": {"both": ["raw_a", "raw_b"]},
        "units": {"raw_a": "µg/m³"},
        "report_per": {"raw_a": 2},
        "outcome": {"label": "deaths", "kind": "rate", "per": 100},
        "estimators": ["basis", "ipw"],
        "subgroups": ["raw_x"],
        "population_groups": {"older people": "older", "younger people": "younger"},
    }
    return files


@pytest.fixture(scope="module")
def workbook(tmp_path_factory):
    folder = tmp_path_factory.mktemp("front")
    path, out = with_rates(StudyFiles(folder)).write(), folder / "out"
    pages = [run_notebook(name, path, out=out) for name in ("data_prep", "panel_differencing")]
    pages += [run_notebook(name, path, out=out, year=y) for name in NOTEBOOKS for y in (2001, 2002)]
    pages += [run_notebook(name, path, out=out) for name in ("components", "summary")]
    return mobex.load_study(path, out), pages


def test_the_abstract_gives_the_question_the_data_and_the_studys_own_estimate(workbook):
    study, pages = workbook
    text = pages[-1].outputs[0].text.replace("\xa0", " ")
    fit = mobex.fit(study.panel(), "basis", comparison="between", **study.options("basis"))
    per = {"raw_a": 2, "raw_b": study.slope().per["raw_b"]}
    ratio = fit.rate_ratio(mobex.Slope(per=per))
    found = re.search(
        r"Rate ratio for 2 µg/m³ more soot and .* dust: (\S+) \(95% interval (\S+)", text
    )
    assert list(map(float, found.groups())) == pytest.approx(
        [ratio.estimate, ratio.lower], abs=0.006
    )
    assert text.startswith("Soot & deaths\nQuestion: Does exposure to soot and dust change deaths")
    assert "Older people on a ring road. 120 villages, 2001, 2002, with about" in text
    assert all(part in text for part in ("Without mobility:", "Passed:", "by Bayesian regression"))
    assert "basis" not in text


def test_every_estimate_on_the_front_page_is_a_row_of_effects_csv(workbook):
    study, pages = workbook
    recorded = pd.read_csv(study.out / "effects.csv")[["estimate", "lower", "upper"]].to_numpy()
    frames = [pd.read_csv(io.StringIO(one.csv)) for one in pages[-1].outputs if one.csv]
    rows = pd.concat(frame for frame in frames if "estimate" in frame)
    assert len(rows) > 40
    for row in rows.itertuples():
        factor = study.scale.factor if row.unit == study.scale.label else 1
        values = np.array([row.estimate, row.lower, row.upper]) / factor
        assert np.isclose(recorded, values, rtol=1e-9, atol=0).all(axis=1).any(), row


def test_labels_reach_every_sentence_table_and_figure(workbook):
    _, pages = workbook
    for page in pages:
        # But for what a file lacks, which goes by the file's own header.
        assert not re.findall(".*(?<!has no ')raw_.*", page.text)
        for chart in page.figures:
            chart.draw_without_rendering()
            texts = [chart.description, *(t.get_text() for t in chart.findobj(mpl.text.Text))]
            assert not [text for text in texts if re.search(r"raw_|\bbasis\b", text)]
    assert any(re.search(r"high poverty \(> \S+\d\)", page.text) for page in pages)


def test_a_tables_csv_has_numbers_in_their_own_columns(workbook):
    for one in (one for page in workbook[1] for one in page.outputs if one.csv):
        assert not re.search(r"\d\s\([−\d]", one.csv), one.csv
        assert "<caption>" in one.html


def test_table_one_has_quartiles_categories_and_missing_counts(files):
    files.settings["columns"]["covariates"] = ["x1", "zone"]
    files.table.loc[files.table.index[-7:], "x1"] = np.nan
    study = files.load()
    data = study.cross_section()
    found = descriptions.table_one(study, data_prep.by_exposure(study, data), 2002)
    row = pd.read_csv(io.StringIO(found.csv)).query("variable == 'x1' and among == 'all'").iloc[0]
    expected = data.covariates["x1"].quantile([0.25, 0.5, 0.75])
    np.testing.assert_allclose(row[list(data_prep.QUARTILES)].astype(float), expected, atol=0.05)
    assert (row["missing"], row["areas"]) == (7, 113)
    # There are 57, but that would tell of those that are left out.
    assert re.search(r"zone north\s+60 \(53%\)", found.text)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"primary": "long_run"}, "from long-run change within villages, by Bayesian regression"),
        ({"estimators": ["ipw", "basis"]}, "comparing villages in 2002, by weighting"),
    ],
)
def test_the_study_file_chooses_the_primary_estimate(files, settings, words):
    with_rates(files).settings |= settings
    assert "There is none yet" in run_notebook("summary", files.write()).outputs[0].text
    for year in (2001, 2002):
        run_notebook("main_effects", files.write(), year=year)
    text = run_notebook("summary", files.write()).outputs[0].text
    assert words in text
    assert "This report is incomplete, and draws no conclusion" in text


def test_a_shift_downwards_reaches_the_same_conclusion(files):
    """The primary estimate is for more exposure, and every check is then for less."""
    with_rates(files).settings |= {"shift_sd": -0.05, "estimators": ["basis"], "outcome": {}}
    # These years' exposures are independent, so another lag would rightly find nothing.
    files.settings |= {"exposures": {"one": ["raw_a"]}, "other_lags": [1]}
    run_notebook("panel_differencing", files.write())
    for name, year in product(["main_effects", "robustness"], [2001, 2002]):
        run_notebook(name, files.write(), year=year)
    text = run_notebook("summary", files.write()).outputs[0].text
    assert "more exposure does harm" in text
    assert "2 of 2 estimates by year and method clearly agree" in text


def test_each_groups_exposure_is_the_mean_over_its_people(workbook):
    study, _ = workbook
    rows = mobex.read_results(study.out)["disparities"].set_index(["year", "exposure", "group"])
    data = study.cross_section(2001)
    people = pd.read_csv(study.folder / "table.csv").query("year == 2001")["older"].to_numpy()
    home, away, tau = data.home["raw_b"], data.away["raw_b"], data.time_at_home
    expected = [np.average(x, weights=people) for x in (home, away, tau * home + (1 - tau) * away)]
    found = rows.loc[(2001, "raw_b", "older people"), ["home", "away", "experienced"]]
    np.testing.assert_allclose(found.astype(float), expected)
    assert len(rows) == 2 * 2 * 2


def test_a_missing_head_count_invents_no_gap(files):
    table = with_rates(files).table
    table["older"] = (0.3 * table["people"]).mask(table["raw_a"] < 0.3)
    page = run_notebook("exposures", files.write())
    assert np.abs(page["gaps"]["home"]).max() < 1e-4
    assert re.search(r"They leave out \d+ areas that lack a head count", page.text)
    table["older"] = 0
    assert (
        "no head counts, or too few to show, for older"
        in run_notebook("exposures", files.write()).text
    )


def test_ratios_are_compared_on_the_log_scale():
    """The second interval reaches 1.56, which its SD would not suggest."""
    one, other, low = (
        pd.Series({"estimate": e, "lower": lo, "upper": hi, "scale": "ratio"})
        for e, lo, hi in [(1.57, 1.44, 1.72), (1.08, 0.73, 1.56), (1.08, 0.9, 1.3)]
    )
    assert (differ(one, other), differ(one, low)) == (False, True)


def test_two_things_cannot_have_one_label(files):
    files.settings["labels"] = {"x1": "x2"}
    with pytest.raises(mobex.InputError, match="`labels` would give two things one name: x2"):
        files.load()


@pytest.mark.parametrize("is_whole", [True, False])
def test_a_policys_regions_add_up(files, is_whole):
    table = with_rates(files).table
    table["y"] = table["y"].mask((table.index == len(table) - 1) & (not is_whole))
    files.settings["policies"] = {"cap": {"cap": {"raw_a": 2}}}
    (rows,) = run_notebook("policy", files.write(), estimator="basis")["effects"]
    regions, whole = rows[rows["is_region"]], rows.query("scale == 'gain'").iloc[0]
    assert set(regions["scale"]) == {"outcome", "gain", "percent"}
    assert regions.query("scale == 'gain'")["estimate"].sum() == pytest.approx(
        whole["estimate"], rel=0.01
    )


def test_a_study_without_an_outcome_adds_up_its_strata(files):
    whole = with_rates(files).table.drop(columns="y")
    files.table, (count, *others) = whole, files.settings["population_groups"].values()
    files.settings["columns"] = {"unit": "id", "year": "year"}
    files.settings |= {"subgroups": [], "years": 2002}
    del files.settings["outcome"]
    expected = run_notebook("exposures", files.write())["groups"]
    share = np.random.default_rng(0).uniform(size=len(whole))
    files.table = pd.concat(
        whole.assign(sex=sex, **{name: own * whole[name] for name in (count, *others)})
        for sex, own in {"female": share, "male": 1 - share}.items()
    )
    with pytest.raises(mobex.InputError, match="`add_up: sex`") as refusal:
        files.load()
    assert "outcome.strata" not in str(refusal.value)
    files.settings["tables"] = [{"file": "table.csv", "add_up": "sex"}]
    pd.testing.assert_frame_equal(run_notebook("exposures", files.write())["groups"], expected)


def test_a_study_without_an_outcome_gets_a_front_page_about_exposure(files):
    with_rates(files).table.pop("y")
    files.settings["columns"] = {"unit": "id", "year": "year"}
    files.settings |= {"subgroups": [], "years": [2000, 2002]}
    del files.settings["outcome"]
    assert command("check", files.write(), cwd=files.folder).returncode == 0
    done = command("run", files.write(), "--jobs", 1, cwd=files.folder)
    assert done.returncode == 0, done.stderr
    out = files.folder / "outputs" / "small"
    front = (out / "report" / "index.html").read_text()
    assert re.search(r"At home, soot is .* higher for older people .* travel narrows it by", front)
    assert not re.search("Main result|Main effects|Could confounding", front)
    areas = pd.read_csv(out / "exposure_by_area.csv").query("year == 2002 and exposure == 'raw_a'")
    np.testing.assert_allclose(areas["home"], files.table.query("year == 2002")["raw_a"])
    tau = areas["time_at_home"]
    np.testing.assert_allclose(
        areas["experienced"], tau * areas["home"] + (1 - tau) * areas["away"]
    )
    assert not list((out / "report").rglob("*by_area*"))
    with pytest.raises(mobex.InputError, match="nothing can be fitted"):
        files.load().fit(2002, "basis")


def test_figures_draw_on_given_axes_and_keep_the_users_settings(workbook):
    study, _ = workbook
    rows = study.results.estimates("main_effects", 2002).query("average == 'units' and mobility")
    one, other = Figure().subplots(1, 2)
    assert plots.intervals(study, rows, "part", ax=one) is one
    assert len(one.lines) > len(rows)
    assert one.get_xlabel().startswith("Change in deaths")
    plots.intervals(study, rows, "part", panels="estimator", ax=other)
    assert [bool(panel.lines) for panel in other.child_axes] == [True, True]
    with pytest.raises(mobex.InputError, match="panels"):
        plots.ranks(study, gate.ranks(study.results.estimates("gate")), ax=[one, other])
    with mpl.rc_context({"axes.facecolor": "yellow"}):
        settings = dict(mpl.rcParams)
        chart = plots.intervals(study, rows, "part")
        assert dict(mpl.rcParams) == settings
    assert chart.axes[0].get_facecolor() == (1, 1, 0, 1)


def test_a_policy_may_name_a_region_by_its_label(files):
    with_rates(files).settings["labels"]["north"] = "The North"
    files.settings["policies"] = {
        name: {"cap": {"raw_a": 2}, "regions": [name]} for name in ("north", "The North")
    }
    study = files.load()
    by_code, by_label = (list(study.policy(name).where) for name in study.policies)
    assert by_code == by_label == list(study.places_in(["The North"]))
    assert len(by_code) == 60
