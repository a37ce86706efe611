"""All years in one model, against simulated truth and other software."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import mobex
import planted_panel
import real_maps
from mobex.analyses import usual_model
from simulations import covers, data_sets
from workbooks import run_notebook
from worlds import make_spatial_world, make_world

COMPARISONS = ["between", "long_run", "year_to_year"]
PER_UNIT, SHIFT = mobex.Slope(per={"a": 1}), mobex.Shift(by={"a": 0.1}, floor=-np.inf)
ROLES = {"unit": "id", "year": "year", "outcome": "y", "exposures": ["a"], "covariates": ["x"]}


def make_years(seed, slopes=(0.1, 0.1, 0.1), rate=None, absent=0.0, persistence=0.0, world=None):
    """Eight years, in which each kind of variation has a slope of its own.

    With a `rate`, the slopes are on its log, and the outcome is Poisson deaths per 100.
    """
    rng, world = np.random.default_rng([seed, 3]), world or make_world(seed, 400, away_factor=1)
    n, times = len(world.table), np.arange(8) - 3.5

    def wandering():
        values = rng.normal(size=(8, n))
        for year in range(1, 8):
            values[year] = (
                persistence * values[year - 1] + (1 - persistence**2) ** 0.5 * values[year]
            )
        return values

    rest = 0.5 * wandering()
    rest -= rest.mean(axis=0) + np.outer(times, times @ rest / (times @ times))
    kinds = [np.tile(world.table["a"], (8, 1)), np.outer(times, 0.15 * rng.normal(size=n)), rest]
    harm = sum(
        slope * (world.at_home * kind + (1 - world.at_home) * world.away(kind.T).T)
        for slope, kind in zip(slopes, kinds, strict=True)
    )
    x, people = rng.normal(size=(8, n)) + kinds[0], np.tile(world.table["people"], (8, 1))
    shared = 0.1 * rng.normal(size=n) + 0.01 * np.outer(times, rng.normal(size=n))
    y = harm + 0.05 * x + shared - 0.05 * times[:, None] ** 2 / 4 + 0.05 * wandering()
    if rate:
        y = 100 * rng.poisson(people * rate * np.exp(y)) / people
    columns = {"a": sum(kinds) + 4 - 0.3 * times[:, None], "x": x, "y": y, "people": people}
    table = pd.DataFrame({name: values.ravel() for name, values in columns.items()})
    table = table.assign(id=np.tile(world.table["id"], 8), year=np.repeat(2000 + np.arange(8), n))
    table.loc[rng.uniform(size=len(table)) < absent, "y"] = np.nan
    return table, world


def panel_of(table, world, **roles):
    return mobex.Panel.from_frames(table, world.flows, neighbours=world.neighbours, **ROLES | roles)


@pytest.mark.parametrize("rate", [None, 0.5])
def test_each_comparison_finds_its_own_slope(rate):
    slopes = (0.3, -0.2, 0.1)
    panel = panel_of(*make_years(0, slopes, rate), population="people", per=rate and 100)
    for comparison, slope in zip(COMPARISONS, slopes, strict=True):
        fit = mobex.fit(panel, "basis", comparison=comparison)
        found = fit.rate_ratio(PER_UNIT).mapped(np.log) if rate else fit.effect(PER_UNIT)
        assert found.estimate == pytest.approx(slope, abs=3 * found.sd)
        assert found.sd < 0.025


DESIGNS = {
    "continuous, with errors that persist": {"persistence": 0.8},
    "rates, in areas that come and go": {"rate": 0.05, "absent": 0.3},
    "mostly zeros": {"rate": 0.0005},
}


@data_sets(12, 200)
@pytest.mark.parametrize("design", DESIGNS)
def test_intervals_cover(design, count):
    options, covered = DESIGNS[design], []
    for seed in range(count):
        is_rate = "rate" in options
        panel = panel_of(
            *make_years(seed, **options), population="people", per=is_rate * 100 or None
        )
        fits = [mobex.fit(panel, "basis", comparison=one, iterations=800) for one in COMPARISONS]
        found = [
            f.rate_ratio(PER_UNIT).mapped(np.log) if is_rate else f.effect(PER_UNIT) for f in fits
        ]
        covered.append([effect.lower < 0.1 < effect.upper for effect in found])
    assert covers(covered, 0.9)


@data_sets(6, 150)
def test_year_to_year_covers_when_neighbours_share_each_years_errors(count):
    covered = []
    for seed in range(count):
        table, world = make_years(seed, world=make_spatial_world(seed, side=20, away_factor=1))
        fields = [
            make_spatial_world(1000 + 16 * seed + k, side=20).spatial_effect for k in range(16)
        ]
        moved = np.array(fields[:8])
        table["a"] += moved.ravel()
        felt = world.at_home * moved + (1 - world.at_home) * world.away(moved.T).T
        table["y"] += 0.1 * felt.ravel() + 0.2 * np.ravel(fields[8:])
        table.loc[np.random.default_rng(seed).uniform(size=len(table)) < 0.1, "y"] = np.nan
        panel = panel_of(table, world)
        effect = mobex.fit(panel, "basis", comparison="year_to_year", iterations=800).effect(
            PER_UNIT
        )
        covered.append(effect.lower < 0.1 < effect.upper)
    assert covers(covered, 0.9)


def test_year_to_year_is_least_squares_with_a_level_and_a_trend_for_each_area():
    table, world = make_years(1, absent=0.2, world=make_world(1, 60))
    fit = mobex.fit(panel_of(table, world), "basis", comparison="year_to_year", mobility=False)
    rows = table.dropna()
    areas, years = (pd.get_dummies(rows[name], dtype=float) for name in ("id", "year"))
    columns = np.hstack([rows[["a", "x"]], areas, areas.mul(rows["year"] - 2003, axis=0), years])
    peer, found = sm.OLS(rows["y"].to_numpy(), columns).fit(), fit.effect(PER_UNIT)
    assert found.estimate == pytest.approx(peer.params[0], abs=0.15 * peer.bse[0])
    assert found.sd == pytest.approx(peer.bse[0], rel=0.15)


@pytest.mark.parametrize("comparison", COMPARISONS)
def test_levels_units_and_order_do_not_matter(comparison):
    table, world = make_years(2, rate=0.05, absent=0.1)
    other = table.assign(
        y=table["y"] * 10 * (1 + (table["year"] == 2003)), a=table["a"] * 7, x=table["x"] * 1e6
    ).sample(frac=1, random_state=0)
    one, two = (
        mobex.fit(
            panel_of(rows, world, population="people", per=per), "basis", comparison=comparison
        ).rate_ratio(mobex.Slope(per={"a": amount}))
        for rows, per, amount in ((table, 100, 1), (other, 1000, 7))
    )
    assert two.estimate == pytest.approx(one.estimate, abs=0.3 * one.sd)


def test_policies_work_as_on_any_fit():
    table, world = make_years(3, rate=0.05)
    panel = panel_of(table, world, population="people", per=100)
    fit = mobex.fit(panel, "basis", comparison="long_run", mobility=False)
    cap = mobex.Cap(at={"a": table.query("year == 2007")["a"].max()})
    draws = np.log(fit.rate_ratio(PER_UNIT).draws[::25])
    moves = (table["a"].clip(upper=cap.at["a"]) - table["a"]).to_numpy()
    expected = (table["y"].to_numpy() * np.expm1(np.outer(draws, moves))).mean(axis=1)
    np.testing.assert_allclose(fit.effect(cap).draws[::25], expected, rtol=0.03)

    fit = mobex.fit(panel, "basis", comparison="between")
    total, direct, spillover = (
        fit.effect(cap, part).draws for part in ("total", "direct", "spillover")
    )
    np.testing.assert_allclose(direct + spillover, total, atol=1e-12)
    assert not fit.effect(mobex.Shift(sd=0)).draws.any()
    assert fit.unit_effects(SHIFT)["estimate"].mean() == pytest.approx(
        fit.effect(SHIFT).estimate, rel=1e-3
    )
    rows = fit.effects(SHIFT, by=pd.Series(np.arange(400) % 2, world.table["id"]))
    assert (rows["variant"].tolist(), rows["year"].isna().all()) == (["between"] * 2, True)
    assert rows["estimate"].mean() == pytest.approx(fit.effect(SHIFT).estimate, rel=1e-3)


@pytest.mark.parametrize("rate", [None, 0.05])
def test_years_that_no_area_links_fake_no_effect(rate):
    table, world = make_years(4, slopes=(0, 0, 0), rate=rate)
    is_late = table["year"] > 2003
    table["y"] *= np.where(is_late, 0.5, 1) if rate else 1
    table["y"] -= 0 if rate else is_late
    table = table[is_late == (table["id"].astype(int) % 2 == 0)]
    roles = {"population": "people", "per": rate and 100}
    for rows in (table, table.query("year in (2003, 2004)")):
        effect = mobex.fit(panel_of(rows, world, **roles), "basis", comparison="between").effect(
            PER_UNIT
        )
        assert abs(effect.estimate) < 3 * effect.sd


def test_between_areas_in_one_year_is_that_years_regression():
    table, world = make_years(4)
    panel = panel_of(table.query("year == 2000"), world)
    one, other = (
        mobex.fit(panel, "basis", comparison="between").effect(PER_UNIT),
        mobex.fit(panel.sections[0], "basis", degree=1).effect(PER_UNIT),
    )
    assert (one.estimate, one.sd) == pytest.approx((other.estimate, other.sd), abs=0.05 * one.sd)


def test_a_year_may_be_without_events():
    table, world = make_years(5, rate=0.05)
    table.loc[table["year"] == 2003, "y"] = 0
    panel = panel_of(table, world, population="people", per=100)
    for comparison in COMPARISONS:
        found = mobex.fit(panel, "basis", comparison=comparison).rate_ratio(PER_UNIT).mapped(np.log)
        assert found.estimate == pytest.approx(0.1, abs=3 * found.sd)
        assert not found.caveats


def test_what_a_panel_cannot_support_is_named():
    table, world = make_years(0)
    cases = [
        (table, {}, "needs a `comparison`"),
        (table, {"comparison": "longrun"}, "Did you mean 'long_run'"),
        (table.assign(y=table.groupby("id")["y"].transform("mean")),
         {"comparison": "long_run"}, "the outcome has no such variation"),
        (table.query("year < 2002"), {"comparison": "year_to_year"}, "three years or more"),
        (table.assign(a=table.groupby("id")["a"].transform("mean") + table["year"] % 3),
         {"comparison": "long_run"}, "a has no such variation"),
    ]  # fmt: skip
    for rows, options, message in cases:
        with pytest.raises(mobex.InputError, match=message):
            mobex.fit(panel_of(rows, world), "basis", **options)
    with pytest.raises(mobex.InputError, match="cannot fit all years"):
        mobex.fit(panel_of(table, world), "bart", comparison="between")
    with pytest.raises(mobex.InputError, match="needs a panel"):
        mobex.fit(world.data(), "basis", comparison="between")


def test_the_notebook_records_the_comparisons_that_the_years_allow(files):
    study = files.load()
    page = run_notebook("panel_differencing", study)
    rows = study.results.effects().query("policy == 'shift' and mobility")
    assert (list(rows["variant"]), rows["year"].isna().all()) == (["between", "long_run"], True)
    assert "no estimate from year-to-year change" in page.text
    direct = mobex.fit(study.panel(), "basis", comparison="long_run", **study.options("basis"))
    assert rows["estimate"].iloc[1] == pytest.approx(direct.effect(study.shift()).estimate)


def test_the_usual_model_agrees_with_pyfixest(shared_data):
    """Its values are from version 0.60."""
    rates = usual_model.fit(real_maps.study("us-cvd").panel()).coefficients().iloc[0]
    found = rates[["coefficient", "SE by area", "SE by region"]].astype(float)
    np.testing.assert_allclose(found, [6.3966, 0.4586, 1.0928], atol=5e-5)
    counts = usual_model.fit(real_maps.study("us-counties").panel("pm25", covariates=[]))
    found = counts.coefficients().iloc[0][["rows", "coefficient", "SE by area"]].astype(float)
    np.testing.assert_allclose(found, [13_786, -0.004490, 0.000841], atol=5e-7)


@data_sets(6, 200)
def test_the_long_run_interval_covers_on_the_real_counties(shared_data, count):
    planted, covered = planted_panel.PlantedYears(), []
    for number in range(count):
        fit = mobex.fit(planted.data_set(number), "basis", comparison="long_run")
        found = fit.rate_ratio(planted_panel.PER_UNIT).mapped(np.log)
        covered.append(found.lower < planted_panel.EFFECT < found.upper)
    assert covers(covered, 0.9)
