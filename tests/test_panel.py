import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import mobex
from mobex.analyses import panel
from mobex.estimators.basis.model import BasisOptions
from simulations import covers, data_sets, least_share
from worlds import EXPOSURES, make_world

SHIFT = mobex.Shift(by={"a": 0.1, "b": 0.1})


def make_panel(seed, n=600, years=2, regions=25, confounding=1.0, shared_errors=0.0, away_factor=1):
    """A hidden trait raises pollution and deaths alike, and both fall over the years."""
    rng, world = np.random.default_rng([seed, 1]), make_world(seed, n, away_factor=away_factor)
    hidden, base = rng.normal(size=n), world.table[EXPOSURES].to_numpy()
    region, sections = np.arange(n) * regions // n, []
    # What persists in an area, and follows its pollution within its region.
    persistent = rng.normal(size=n) + shared_errors * rng.normal(size=regions)[region] * base[:, 0]
    for year in range(years):
        home = base + 0.7 * hidden[:, None] - year + 0.5 * rng.normal(size=(n, 2))
        x = world.table[["x1"]].to_numpy() + 0.3 * rng.normal(size=(n, 1))
        noise = confounding * hidden + persistent + 0.5 * rng.normal(size=n)
        world.table = world.table.assign(
            a=home[:, 0],
            b=home[:, 1],
            x1=x,
            state=region,
            y=world.mean(home) + x[:, 0] - 3 * year + noise,
        )
        sections.append(world.quick_data(region="state", population=None))
    return sections, (world.mean(home + 0.1) - world.mean(home)).mean()


@data_sets(25, 100)
@pytest.mark.parametrize(("away_factor", "shrinkage"), [(1, True), (1.5, True), (1.5, False)])
def test_differencing_removes_a_fixed_confounder_despite_falling_trends(
    away_factor, shrinkage, count
):
    """Changes say little about G, so the horseshoe alone would pull a larger away effect down."""
    results = []
    for seed in range(count):
        (then, now), truth = make_panel(seed, away_factor=away_factor)
        fits = (
            mobex.fit(data, "basis", iterations=1000, shrinkage=shrinkage)
            for data in (now.changes_since(then), now)
        )
        effects = [fit.effect(SHIFT) for fit in fits]
        results.append([(e.estimate / truth, e.lower < truth < e.upper) for e in effects])
    (ratio, coverage), (_, yearly_coverage) = np.mean(results, axis=0)
    assert ratio == pytest.approx(1, abs=0.03 * (100 / count) ** 0.5)
    assert coverage >= least_share(0.9, count)
    assert yearly_coverage < 0.2


def test_the_differenced_model_is_least_squares_with_an_intercept():
    (then, now), _ = make_panel(0, n=3000)
    fit = mobex.fit(now.changes_since(then), "basis", mobility=False, degree=1)
    changes = pd.concat([now.home - then.home, (now.covariates - then.covariates)["x1"]], axis=1)
    with_it, printed = (
        0.1 * sm.OLS(now.outcome - then.outcome, columns).fit().params[EXPOSURES].sum()
        for columns in (sm.add_constant(changes), changes)
    )
    assert fit.effect(SHIFT).estimate == pytest.approx(with_it, rel=0.01)
    assert printed > 2 * with_it


def test_us_cvd_slopes_with_and_without_the_intercept(shared_data):
    table = pd.read_csv(shared_data / "us-cvd" / "County_annual_PM25_CMR.csv").set_index(
        ["Year", "FIPS"]
    )
    flows = pd.DataFrame(
        {"origin": table.loc[2000].index, "destination": table.loc[2000].index, "weight": 1}
    )
    then, now = (
        mobex.CrossSection.from_frames(
            table.loc[year, ["CMR"]].join(table.loc[year - 1, "PM2.5"]),
            flows,
            unit="FIPS",
            outcome="CMR",
            exposures=["PM2.5"],
        )
        for year in (2000, 2010)
    )
    fit = mobex.fit(now.changes_since(then), "basis", mobility=False, degree=1, iterations=20_000)
    assert fit.effect(mobex.Shift(by={"PM2.5": 1})).estimate == pytest.approx(10.574, abs=0.05)
    printed = sm.OLS(now.outcome - then.outcome, now.home - then.home).fit().params.item()
    assert printed == pytest.approx(47.64, abs=0.005)


def test_areas_missing_from_the_earlier_year_are_counted():
    earlier, later = make_world(0), make_world(0)
    earlier.table = earlier.table[5:].assign(
        a=lambda t: t["a"] ** 3, b=lambda t: t["b"] ** 3, y=lambda t: t["y"] ** 2
    )
    changes = later.data().changes_since(earlier.data())
    assert (len(changes), changes.join.frame()["lost"].iloc[-1]) == (395, 5)
    with pytest.raises(mobex.InputError, match="cannot fit the changes"):
        mobex.fit(changes, "bart")


@pytest.mark.parametrize(("regions", "clusters"), [(25, "region"), (5, "area")])
def test_the_stacked_model_equals_clustered_least_squares_with_dummies(regions, clusters):
    years, _ = make_panel(0, n=1500, years=3, regions=regions)
    effect, clustered_by = panel.stacked_effect(years, SHIFT, False, BasisOptions(degree=1))
    rows = pd.concat(
        [pd.concat([d.outcome, d.home, d.covariates, d.region], axis=1) for d in years],
        keys=range(3),
    )
    dummies = pd.get_dummies(
        rows["state"] + "/" + rows.index.get_level_values(0).astype(str), dtype=float
    )
    groups = pd.factorize(
        rows["state"] if clusters == "region" else rows.index.get_level_values(1)
    )[0]
    columns = pd.concat([rows[["a", "b", "x1", "x2"]], dummies], axis=1)
    fitted = sm.OLS(rows["y"], columns).fit(
        cov_type="cluster", cov_kwds={"groups": groups}, use_t=True
    )
    expected = fitted.t_test("0.1 * a + 0.1 * b")
    assert clustered_by == clusters
    assert effect.estimate == pytest.approx(expected.effect.item(), abs=0.05 * effect.sd)
    assert effect.upper - effect.lower == pytest.approx(np.ptp(expected.conf_int()), rel=0.015)


@data_sets(20, 150)
@pytest.mark.parametrize(("regions", "shared_errors"), [(5, 0.0), (30, 0.5)])
def test_stacked_intervals_cover_although_areas_recur(regions, shared_errors, count):
    covered = []
    for seed in range(count):
        years, truth = make_panel(seed, 600, 5, regions, confounding=0, shared_errors=shared_errors)
        effect, _ = panel.stacked_effect(years, SHIFT, options=BasisOptions(iterations=600))
        covered.append(effect.lower < truth < effect.upper)
    assert covers(covered, 0.9)


def test_the_stacked_model_refuses_an_exposure_that_regions_share():
    world = make_world(0)
    world.table["state"] = np.arange(400) // 10
    world.table["a"] = world.table.groupby("state")["a"].transform("mean")
    effect, _ = panel.stacked_effect([world.data(region="state")], SHIFT)
    assert np.isnan(effect.estimate)
    assert "within regions" in effect.warning


def test_regions_of_one_area_are_no_clusters():
    world = make_world(0)
    world.table["state"] = np.arange(400).clip(max=25)
    assert panel.stacked_effect([world.data(region="state")], SHIFT)[1] == "area"


def test_some_of_the_areas_can_be_differenced(files):
    then, now = (files.load().cross_section(year) for year in (2001, 2002))
    some = now.subset(np.arange(50)).changes_since(then)
    assert some.outcome.equals(now.changes_since(then).outcome[:50])
