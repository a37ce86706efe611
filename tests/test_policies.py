"""Policies in real units: what they change, and what they are estimated to do."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mobex
from mobex import Cap, Changes, Scale, Shift
from mobex.analyses import components, policy, targeting
from mobex.inputs.downloads import FOLDER_VARIABLE
from mobex.prose import policies, scales
from mobex.workbook.cli import main
from simulations import covers, data_sets
from studies import ROOT
from workbooks import run_notebook
from worlds import EXPOSURES, make_world

AIR = pd.DataFrame({"pm": [4.0, 8.0, 12.0], "o3": 30.0}, index=["01", "02", "03"])


def change(chosen, air=AIR):
    return chosen.change(air, air.std())


@pytest.mark.parametrize(
    ("chosen", "expected"),
    [
        (Cap(at={"pm": 7}), [0, -1, -5]),
        (Cap(at=7, exposures=["pm"], where=[3]), [0, 0, -5]),
        (Scale(by={"pm": 0.5}), [-2, -4, -6]),
        (Scale(by={"pm": 0.5}, floor=5), [0, -3, -6]),
        (Shift(by={"pm": -5}, floor={"pm": 0}), [-4, -5, -5]),
        (Changes(by=pd.DataFrame({"pm": [-1, 2]}, index=[3, 1])), [2, 0, -1]),
    ],
)
def test_each_policy_by_hand(chosen, expected):
    assert change(chosen).T.tolist() == [expected, [0, 0, 0]]


@given(st.lists(st.floats(0, 50), min_size=2), st.floats(0, 40), st.floats(0, 40))
def test_a_cap_with_a_floor_ends_at_the_higher_of_the_two(levels, cap, floor):
    air = pd.DataFrame({"pm": [*levels, 60.0]})
    after = air["pm"] + change(Cap(at=cap, floor=floor), air)[:, 0]
    np.testing.assert_allclose(after, np.minimum(air["pm"], max(cap, floor)), atol=1e-12)


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        (Cap(at={"pm2": 7}), "Did you mean 'pm'"),
        (Cap(at={"pm": 7}, where=["09"]), "no exposure: 09"),
        (Cap(at={"pm": 12}), "changes nothing. Where it acts, pm is 4 to 12"),
        (Scale(by={"pm": 1}), "changes nothing"),
        (Shift(by={"pm": -5}), r"make pm negative in 1 places \(01\)"),
        (Changes(by=pd.DataFrame({"pm": [np.nan]}, index=["01"])), "missing changes"),
    ],
)
def test_a_bad_policy_is_explained(chosen, message):
    with pytest.raises(mobex.InputError, match=message):
        change(chosen)


@pytest.mark.parametrize("estimator", ["ipw", "dr"])
def test_weighting_refuses_a_cap_and_a_floor_that_binds(data, estimator):
    fit = mobex.fit(data, estimator)
    for chosen in (Cap(at={"a": 2}), Shift(sd=-0.05, floor=0.5)):
        with pytest.raises(mobex.InputError, match="no ratio of densities"):
            fit.effect(chosen)
    assert fit.effect(Shift(sd=-0.05, floor=-99)) == fit.effect(Shift(sd=-0.05))


@data_sets(30, 200)
def test_a_regional_cap_is_recovered_inside_and_outside(count):
    covered = []
    for seed in range(count):
        world = make_world(seed, n=600, curve=0.5, away_factor=1)
        inside, home = np.arange(600) // 20 % 3 == 0, world.table[EXPOSURES].to_numpy()
        capped = np.where(inside[:, None] & [True, False], home.clip(max=1.2), home)
        gain, people = world.mean(capped) - world.mean(home), world.table["people"]
        cap = Cap(at={"a": 1.2}, where=world.table["id"][inside])
        fit = mobex.fit(world.quick_data(), "basis", iterations=1000)
        found = {
            gain.mean(): fit.effect(cap),
            gain[~inside].mean(): fit.group_effect(cap, np.flatnonzero(~inside)),
            np.average(gain, weights=people): fit.effect(cap, average="people"),
        }
        covered.append([effect.lower < truth < effect.upper for truth, effect in found.items()])
    assert covers(covered, 0.9)


@pytest.mark.parametrize("estimator", ["basis", "bart"])
def test_outside_effects_need_mobility_and_units_add_up(data, estimator):
    cap, outside = Cap(at={"a": 1}, where=data.units[:100]), np.arange(100, len(data))
    with_it, without = (
        mobex.fit(data, estimator, mobility=on, iterations=400) for on in (True, False)
    )
    assert not without.group_effect(cap, outside).draws.any()
    assert with_it.group_effect(cap, outside).draws.any()
    each, sds = with_it.unit_effects(cap).T.to_numpy()
    for row in np.argsort(sds)[[-1, -20]]:
        assert sds[row] == pytest.approx(with_it.group_effect(cap, np.array([row])).draws.std())
    assert each[outside].mean() == pytest.approx(with_it.group_effect(cap, outside).estimate)
    assert each.mean() == pytest.approx(with_it.effect(cap).estimate)


def test_the_ranking_agrees_with_cutting_each_place_in_turn():
    world = make_world(3, n=70, curve=1.0)
    world.table.loc[:4, "y"] = np.nan  # destinations only
    world.flows = world.flows.query("origin != '00009' or destination == '00009'")
    fit, by = mobex.fit(world.data(), "basis"), {"a": -0.001, "b": -0.002}
    residents, visitors = targeting.cut_effects(fit, Shift(by=by), fit.data)
    mean = fit.posterior["coefficients"].mean(["chain", "draw"]).to_numpy()
    places, share = fit.data.places.index, fit.data.population / fit.data.population.sum()
    each = pd.DataFrame(
        {p: share * fit.unit_effects(Shift(by=by, where=[p]))["estimate"] for p in places}
    )
    np.testing.assert_allclose((residents + visitors) @ mean, each.sum(), rtol=0.005)
    np.testing.assert_allclose(residents[5:] @ mean, np.diag(each.iloc[:, 5:]), rtol=0.005)
    assert list(np.argsort((residents + visitors) @ mean)) == list(np.argsort(each.sum()))


@pytest.fixture
def named(files):
    files.table[EXPOSURES] += 5
    files.settings["columns"]["region"] = "zone"
    files.settings |= {"outcome": {"kind": "rate", "per": 1000}, "estimators": ["basis"]}
    files.settings["policies"] = {"north cap": {"cap": {"a": 6}, "regions": ["north"]}}
    return files


def rows_of(files):
    study = files.load()
    (((chosen, exposures),), _) = policy.of_year(study, 2002)
    case = policy.assess(study, study.fit(2002, "basis", exposures), chosen)
    return case, scales.with_gains(study, case).query("variant == 'main'").set_index(
        ["scale", "group", "part"]
    )


def test_deaths_avoided_and_percentages(named):
    case, rows = rows_of(named)
    data, effect = case.fit.data, case.fit.effect(case.policy, average="people")
    deaths = rows.loc["gain"]
    assert list(case.policy.where) == list(data.units[::2])
    people, events = (20 * round(values.sum() / 20) for values in (data.population, data.events))
    expected = -np.array([effect.estimate, effect.upper]) * people / 1000
    assert deaths.loc[("all", "total"), ["estimate", "lower"]].tolist() == pytest.approx(expected)
    assert deaths["estimate"][[policy.INSIDE, policy.OUTSIDE]].sum() == pytest.approx(
        expected[0], rel=0.002
    )
    percent = rows["estimate"]["percent", "all", "total"]
    assert percent == pytest.approx(-100 * expected[0] / events)
    named.settings["outcome"]["higher_is"] = "better"
    assert rows_of(named)[1]["estimate"]["gain", "all", "total"] == pytest.approx(-expected[0])
    named.settings["outcome"]["kind"] = "adjusted_rate"
    assert "gain" not in rows_of(named)[1].index


def test_a_small_areas_baseline_cannot_be_worked_out(named):
    named.settings["policies"] = {"one": {"scale": {"a": 0.9}, "units": [7]}}
    _, rows = rows_of(named)
    assert set(rows.loc["percent"].index.unique("group")) == {"all"}


def test_two_policies_cannot_be_subtracted_to_find_one_areas_count(named):
    areas, totals = list(range(40)), []
    for units in (areas, areas[1:]):
        named.settings["policies"] = {"some": {"scale": {"a": 0.9}, "units": units}}
        inside = rows_of(named)[1].xs((policy.INSIDE, "total"), level=(1, 2))["estimate"]
        totals += [
            100 * inside["gain"] / inside["percent"],
            1000 * inside["gain"] / inside["outcome"],
        ]
    assert np.round(totals, 6) % 20 == pytest.approx(0)


def test_two_exposure_sets_cannot_be_subtracted_either(named):
    named.table.loc[named.table["id"] == "00007", "b"] = np.nan
    named.settings["exposures"]["one"] = ["a"]
    for name in ("both", "one"):
        named.settings["policies"] = {"cut": {"scale": {"a": 0.9}, "exposures": name}}
        whole = rows_of(named)[1].xs(("all", "total"), level=(1, 2))["estimate"]
        assert round(100 * whole["gain"] / whole["percent"], 6) % 20 == 0


def checked_policy_page(files):
    run_notebook("robustness", files.write())
    return run_notebook("policy", files.write())


@pytest.fixture
def helpful(named):
    named.settings["policies"] = {"cut": {"shift": {"a": -0.1, "b": -0.1}}}
    # These simulated outcomes follow their own year's exposures, and no other's.
    named.settings |= {"exposure_lag": 0, "other_lags": [0]}
    return named


def test_a_policy_gets_its_conclusion_once_the_checks_are_in(helpful):
    assert "until the robustness notebook has run" in run_notebook("policy", helpful.write()).text
    assert "the policy would help" in checked_policy_page(helpful).text
    helpful.settings["outcome"]["higher_is"] = "better"
    assert "would do harm" in checked_policy_page(helpful).text


def test_another_estimator_that_disagrees_holds_back_the_policys_conclusion(helpful):
    study = helpful.load()
    other = study.fit(2002, "ipw").effects(study.shift())
    study.record(other.assign(estimate=-2.0, lower=-3.0, upper=-1.0), "main_effects")
    page = checked_policy_page(helpful)
    assert (
        page["effects"][0]["warning"]
        .str.contains("disagree in sign: estimating by weighting")
        .all()
    )
    assert "the policy would help" not in page.text
    assert "disagree in sign" in policies.best_places(study, page["ranked"]).csv
    assert "lowering a by" in page.text


def test_a_placebo_that_is_not_null_holds_back_the_policys_conclusion(helpful):
    helpful.table["control"] = helpful.table["a"] + helpful.table["y"]
    helpful.settings["negative_controls"] = ["control"]
    page = checked_policy_page(helpful)
    assert page["effects"][0]["warning"].str.contains("placebo is not null").all()
    assert "the policy would help" not in page.text


def test_a_policy_beyond_the_data_is_marked_beside_every_number(named):
    assert not rows_of(named)[1]["warning"].str.contains("extrapolates").any()
    named.settings["policies"] = {"pristine": {"cap": {"a": 1}}}
    case, rows = rows_of(named)
    assert rows["warning"].str.contains("extrapolates").all()
    assert "extrapolates" in case.fit.effect(case.policy).warning
    assert "rests on the model's shape" in policies.describe(named.load(), rows.reset_index()).text


def test_places_that_are_only_destinations_are_not_ranked(named):
    own = named.table[["id", "year", "a", "b"]]
    pd.concat([own, own.assign(id="9" + own["id"])]).to_csv("nation.csv", index=False)
    named.table = named.table.drop(columns=["a", "b"])
    named.settings["tables"].append("nation.csv")
    study = named.load()
    ranked = targeting.ranking(study, study.fit(2002, "basis"), study.shift(size=-0.05))
    assert sorted(ranked["rank_by_residents"]) == list(ranked["rank"]) == list(range(1, 121))


@pytest.mark.parametrize("estimator", ["basis", "bart"])
def test_an_area_that_is_left_out_gets_the_effect_that_its_twin_gets(named, estimator):
    twin = named.table.query("id == '00003'").assign(id="twin", y=np.nan)
    named.table = pd.concat([named.table, twin])
    named.flows = pd.concat(
        [named.flows, named.flows.query("origin == '00003'").replace({"00003": "twin"})]
    )
    study = named.load()
    options = {"iterations": 200}
    case = policy.assess(study, study.fit(2002, estimator, **options), Scale(by={"a": 0.8}))
    areas = policy.by_area(study, case)[["estimate", "sd"]]
    np.testing.assert_allclose(areas.loc["twin"], areas.loc["00003"])
    np.testing.assert_allclose(areas.drop("twin"), case.fit.unit_effects(case.policy))


def test_a_table_of_changes(named):
    pd.DataFrame({"ID": [3, 5], "b": [-1, -0.5]}).to_csv("model.csv", index=False)
    named.settings["policies"] = {"modelled": {"table": "model.csv"}}
    study = named.load()
    home, _ = study.cross_section().change(study.policy("modelled"))
    assert (home[[3, 5], 1].tolist(), np.count_nonzero(home)) == ([-1, -0.5], 2)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cap": {"c": 6}}, "unknown exposure 'c'"),
        ({"cap": {"a": 6}, "regions": "nort"}, "Did you mean 'north'"),
        ({"cap": {"a": 6}, "units": ["99999"]}, "99999"),
        ({"cap": {"a": 60}}, "changes nothing"),
        ({"shift": {"a": -1}, "floor": 100}, "changes nothing"),
        ({"shift": {"a": -6}}, "negative"),
        ({"cap": {"a": 6}, "scale": {"a": 0.5}}, "one of"),
    ],
)
def test_check_refuses_a_bad_policy(named, capsys, settings, message):
    named.settings["policies"] = {"mine": settings}
    assert main(["check", str(named.write())]) == 2
    assert message in capsys.readouterr().err


def test_no_conclusion_when_the_linear_model_points_the_other_way(
    shared_data, tmp_path, monkeypatch
):
    monkeypatch.setenv(FOLDER_VARIABLE, str(shared_data / "us-cvd"))
    study = mobex.load_study(ROOT / "params" / "us-cvd.yml", tmp_path)
    cubic = study.fit(2008, "basis", degree=3, spatial=False)
    linear = study.fit(2008, "basis", degree=1, spatial=False, variant="linear")
    rows = policy.assess(study, cubic, Cap(at={"pm25": 9}), [linear]).rows
    totals = policies.totals(study, rows)
    assert totals["estimate"].prod() < 0
    assert "opposite sign" in totals["warning"].iloc[0]
    assert "no conclusion is drawn" in policies.describe(study, rows).text


def test_curves_follow_the_true_response_at_home_and_away():
    world = make_world(0, n=20_000, curve=1.0, away_factor=1)
    data = world.data()
    points = pd.DataFrame(components.curve(mobex.fit(data, "basis"), "a"))
    time = np.where(points["place"] == "at home", world.at_home.mean(), 1 - world.at_home.mean())
    levels = np.column_stack(
        [[*points["level"], data.home["a"].median()], np.zeros(len(points) + 1)]
    )
    *harm, at_median = world.harm(levels)
    np.testing.assert_allclose(points["estimate"], time * (harm - at_median), atol=0.15)
    assert points["estimate"].max() > 1.2
