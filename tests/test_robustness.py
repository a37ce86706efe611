"""The checks of notebook 12 and the pooled estimate, in simulations and on real counties."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import mobex
from mobex.analyses import mobility_matters, model_checks, placebos, pooling
from mobex.analyses.linearised import Linearised
from mobex.core import effects
from mobex.core.designs import MODELS
from mobex.prose import methods, notices, scales, verdict
from mobex.workbook.cli import main
from simulations import covers, data_sets, least_share
from workbooks import run_notebook
from worlds import EXPOSURES, make_spatial_world, make_world

SHIFT = mobex.Shift(by={"a": 0.1, "b": 0.1})


def linearised(data, **options):
    return Linearised(mobex.fit(data, "basis", iterations=600, **options))


def fires(effect):
    return not effect.lower < 0 < effect.upper


def placebo_results(seed, confounding):
    """A lasting hidden trait, smooth over the map, raises pollution in every year."""
    world, rng = make_spatial_world(seed, strength=0, side=20), np.random.default_rng([seed, 1])
    table, lasting = world.table, world.table[EXPOSURES].to_numpy()
    hidden, noise = lasting.mean(axis=1), table["y"] - world.mean(lasting)
    now, later = (lasting + 0.7 * rng.normal(size=lasting.shape) for _ in range(2))
    table[EXPOSURES] = now
    table["y"] = noise + world.mean(now) + confounding * hidden
    table["control"] = table["x1"] + confounding * hidden + rng.normal(size=len(table))
    model = linearised(world.quick_data(), spatial=False)
    return [
        placebos.later_exposure(model, pd.DataFrame(later, table["id"], EXPOSURES), SHIFT),
        placebos.neighbours_exposure(model, SHIFT),
        linearised(world.quick_data(outcome="control"), spatial=False).fit.effect(SHIFT),
    ]


@data_sets(30, 120)
def test_placebos_are_null_when_the_model_is_right_and_fire_under_a_confounder(count):
    null, confounded = (
        np.mean([list(map(fires, placebo_results(seed, strength))) for seed in range(sets)], axis=0)
        for strength, sets in ((0, count), (1.5, count // 6))
    )
    print("next year, adjacent air, negative control:", null, confounded)
    assert 1 - null.max() >= least_share(0.9, count)
    assert confounded.min() >= 0.8


def test_an_added_column_is_tested_as_in_least_squares():
    data = make_world(0, unequal=False).data(population=None)
    extra = np.random.default_rng(1).normal(size=(len(data), 1))
    found = linearised(data, mobility=False, degree=1).added(extra, np.array([2.0]))
    peer = sm.OLS(
        data.outcome.to_numpy(), sm.add_constant(np.c_[extra, data.home, data.covariates])
    ).fit()
    assert found.estimate == pytest.approx(2 * peer.params[1])
    assert found.sd == pytest.approx(2 * peer.bse[1], rel=0.02)
    assert np.isnan(
        linearised(data, mobility=False).added(data.home[["a"]].to_numpy(), np.ones(1)).estimate
    )


@data_sets(24, 200)
@pytest.mark.parametrize("spatial", [False, True])
def test_the_interval_for_the_mobility_difference_covers(spatial, count):
    """The target is the true effect less what the simpler model finds in data without noise."""
    covered = []
    for seed in range(count // 2 if spatial else count):
        world = (
            make_spatial_world(seed, 1.0, 0.5, 20, 1)
            if spatial
            else make_world(seed, 800, away_factor=1)
        )
        data, home = world.quick_data(), world.table[EXPOSURES].to_numpy()
        models = [linearised(data, mobility=mobility) for mobility in MODELS]
        limits = [(world.mean(home + 0.1) - world.mean(home)).mean()]
        limits += [model.weights(SHIFT) @ world.mean(home) for model in models[1:]]
        truths = [limits[0] - limits[1], limits[0] - limits[2], limits[1] - limits[2]]
        found = mobility_matters.differences(models, SHIFT).values()
        covered.append([e.lower < truth < e.upper for e, truth in zip(found, truths, strict=True)])
    assert covers(covered, 0.9)


@data_sets(25, 120)
@pytest.mark.parametrize("lasting", [0.0, 0.8])
def test_the_pooled_interval_allows_for_the_same_areas_recurring(lasting, count):
    results = []
    for seed in range(count):
        world, rng = make_world(seed, away_factor=1), np.random.default_rng([seed, 1])
        base, own, years = world.table[EXPOSURES].to_numpy(), rng.normal(size=400), []
        for _ in range(4):
            home = base + 0.1 * rng.normal(size=base.shape)
            noise = lasting**0.5 * own + (1 - lasting) ** 0.5 * rng.normal(size=400)
            world.table = world.table.assign(a=home[:, 0], b=home[:, 1], y=world.mean(home) + noise)
            years.append(pooling.Yearly.of(linearised(world.quick_data(population=None)), SHIFT))
        found, yearly_sd = pooling.pooled(years), np.mean([year.effect.sd for year in years])
        error = abs(found.estimate - 0.08)
        results.append(
            (error < 1.96 * found.sd, error < 1.96 * yearly_sd / 2, found.sd / yearly_sd)
        )
    coverage, naive, width = np.mean(results, axis=0)
    print("pooled covers", coverage, "taken as independent", naive, "width", width)
    assert coverage >= least_share(0.9, count)
    assert naive < 0.85 if lasting else width < 0.75


def test_predictive_checks_notice_what_the_model_leaves_out():
    world = make_spatial_world(0, reach=1.0)

    def fits(**options):
        model = linearised(world.data(), **options)
        checks = model_checks.predictive_checks(model, model_checks.predictive(model))
        return checks.set_index("statistic")

    moran = [fits(spatial=on).iloc[-1] for on in (False, True)]
    assert moran[0]["observed"] > 3 * moran[0]["to"] > 0
    assert abs(moran[1]["observed"]) < moran[0]["observed"] / 2
    world.table.loc[::50, "y"] += 30
    assert list(fits()["fits"][:2]) == ["no", "no"]


def test_region_effects_equal_a_categorical_covariate(files):
    files.settings["columns"]["region"] = "zone"
    files.settings["adjustment_sets"] = {"zones": ["x1", "x2", "zone"]}
    rows = run_notebook("robustness", files.write())["varied"].set_index("variant")
    assert rows["estimate"]["region_effects"] == pytest.approx(
        rows["estimate"]["adjusted: zones"], abs=0.1 * rows["sd"].min()
    )
    assert rows["n"]["without_influential"] == 109
    assert {"linear", "unweighted", "lag 0", "lag 2", "time_away 0.5 times as long"} < set(
        rows.index
    )
    assert rows["estimate"].nunique() >= len(rows) - 1


def recorded(study):
    return [
        study.results.estimates(n) for n in ("robustness", "main_effects", "panel_differencing")
    ]


def record(study, year, **intervals):
    rows = [
        mobex.Effect((low + high) / 2, low, high, (high - low) / 3.92, 100).row(
            year=year,
            estimator="basis",
            exposures="both",
            mobility=True,
            spatial=True,
            variant=name,
            choice=f"the choice {name}",
            role="placebo" if name == "next_year" else "specification",
        )
        for name, (low, high) in intervals.items()
    ]
    study.record(effects.frame(rows[:1]), "main_effects")
    study.record(effects.frame(rows), "robustness")


@pytest.mark.parametrize(
    ("intervals", "expected", "warns"),
    [
        ({"main": (1, 3), "linear": (2, 4)}, "does harm", False),
        ({"main": (1, 3), "linear": (-1, 4)}, "includes zero with the choice linear", False),
        ({"main": (-3, -1), "linear": (-4, -2)}, "is a benefit", False),
        ({"main": (-1, 3), "linear": (-3, 1)}, "includes zero in 2002", False),
        (
            {"main": (-1, 3), "linear": (-9, -4), "lag 2": (-2, 1)},
            "matters most is the choice linear",
            True,
        ),
        ({"main": (1, 3), "linear": (-2, 1)}, "disagree in sign", True),
        ({"main": (1, 3), "next_year": (1, 2)}, "sign of confounding", False),
    ],
)
def test_the_conclusion_goes_only_as_far_as_the_checks(files, intervals, expected, warns):
    study = files.load()
    record(study, 2002, **intervals)
    tables = recorded(study)
    text = verdict.conclusion(study, verdict.Evidence(*tables)).text
    assert expected in text
    assert ("If no confounder" in text) != ("no claim of harm or of benefit" in text)
    headline = pd.read_csv(study.out / "effects.csv").query("analysis == 'main_effects'")
    assert ("disagree in sign: the choice linear" in str(headline["warning"].item())) == warns
    assert (
        "until the robustness notebook"
        in verdict.conclusion(study, verdict.Evidence(tables[0][:0], *tables[1:])).text
    )


def test_the_conclusion_answers_for_panels_and_for_each_years_placebos(files):
    study = files.load()
    record(study, 2001, main=(1, 3), next_year=(-1, 1), linear=(np.nan, np.nan))
    record(study, 2002, main=(1, 3), next_year=(0.05, 2))
    robustness, main_effects, panels = recorded(study)
    text = verdict.conclusion(study, verdict.Evidence(robustness, main_effects, panels)).text
    assert "does harm" in text
    assert "A placebo is not null in 2002" in text
    assert "could not be tried in some or all years: the choice linear" in text
    assert list(main_effects["warning"].str.contains("placebo")) == [False, True]
    panels = main_effects[:1].assign(estimate=-2.0, lower=-3.0, upper=-1.0, lag=1)
    text = verdict.conclusion(study, verdict.Evidence(robustness, main_effects, panels)).text
    assert "in 2001, so the data support no claim" in text
    assert "matters most is using only changes within areas" in text


def test_no_conclusion_without_neighbours_or_regions(files):
    files.settings |= {"exposure_lag": 0, "other_lags": [0]}
    for region, concludes in ((None, False), ("zone", True)):
        files.settings["columns"]["region"] = region
        page = run_notebook("robustness", files.write())
        assert ("does harm" in page.text) == concludes
        warning = page["study"].fit(2002, "ipw").effect(page["shift"]).warning
        assert ("check is missing" in warning) != concludes


def test_a_look_at_an_unlisted_year_leaves_the_front_page_alone(files):
    files.settings["years"] = 2002
    study = files.load()
    record(study, 2001, main=(-3, -1))
    assert list(study.results.estimates("main_effects", 2001)["year"]) == [2001]
    record(study, 2002, main=(1, 3))
    assert list(study.results.estimates("main_effects")["year"]) == [2002]
    assert "leaves out 2001" in notices.gaps(study, []).text


def test_scales_and_methods_follow_the_settings(files):
    files.settings |= {"options": {"basis": {"degree": 1}}, "exposures": {"one": ["a"]}}
    files.settings["flows"] |= {"measures": "people", "time_away": 0.3}
    study = files.load()
    yearly = mobex.combine(study.fit(y, "basis").effects(study.shift()) for y in study.years)
    pooled = scales.with_percent(study, pooling.estimate(study, yearly, yearly[:0]), yearly)
    rows = pooled.set_index("scale")["estimate"]
    ranges = [np.ptp(study.cross_section(y).home["a"].quantile([0.25, 0.75])) for y in study.years]
    assert study.slope().per == {"a": pytest.approx(np.mean(ranges))}
    assert rows["outcome"] == pytest.approx(yearly["estimate"].mean())
    assert rows["per_unit"] == pytest.approx(rows["outcome"] / study.shift().by["a"])
    assert rows["per_iqr"] == pytest.approx(rows["per_unit"] * np.mean(ranges))
    # The mean outcome is rounded, to one area's worth at most, so as to give none of them away.
    baseline, exact = 100 * rows["outcome"] / rows["percent"], files.table["y"][120:].mean()
    assert 1e-9 < abs(baseline / exact - 1) < 0.5 / 120
    text = methods.paragraph(study, yearly).text
    for phrase in (
        "120 areas",
        "2001, 2002",
        "30% of their time",
        "degree 1",
        "x1, x2",
        "individuals",
    ):
        assert phrase in text
    assert "spatial" not in text


@pytest.mark.parametrize(
    "settings", [{"negative_controls": ["x3"]}, {"adjustment_sets": {"more": ["x1", "x3"]}}]
)
def test_check_catches_a_missing_column(files, capsys, settings):
    files.settings |= settings
    assert main(["check", str(files.write())]) == 2
    assert "unknown column 'x3'" in capsys.readouterr().err


def test_an_effect_per_interquartile_range_is_judged_at_that_size(files):
    """The covariate leaves so little of the exposure that a whole range is beyond the data."""
    files.table["x1"] = files.table["a"] + 0.2 * files.table["x2"].to_numpy()[::-1]
    files.settings |= {"exposure_lag": 0, "exposures": {"one": ["a"]}, "years": 2002}
    study = files.load()
    yearly = study.fit(2002, "basis").effects(study.shift())
    warnings = pooling.estimate(study, yearly, yearly).set_index("scale")["warning"]
    assert list(warnings[["outcome", "per_iqr"]].str.contains("extrapolates")) == [False, True]
