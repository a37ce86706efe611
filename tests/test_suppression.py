"""Suppressed counts fake no effect. In these simulated counties, pollution goes with population."""

import numpy as np
import pandas as pd
import pytest

import mobex
from mobex.analyses import targeting
from simulations import covers, data_sets
from studies import load
from workbooks import run_notebook

STEP, AREAS, LIMIT = 0.1, 1200, 10


def counties(seed, effect, bands=(1.0,), spread=0.15):
    """About half have under ten deaths. `bands` are the strata's shares of those."""
    rng = np.random.default_rng(seed)
    size = rng.normal(size=AREAS)
    areas = pd.DataFrame({"id": 10_000 + np.arange(AREAS), "x": rng.normal(size=AREAS)})
    areas["pm"] = 9 + 0.8 * size + rng.normal(size=AREAS)
    rate = (65 + effect * (areas["pm"] - 9) + 4 * areas["x"]) * rng.gamma(
        spread**-2, spread**2, AREAS
    )
    people = (len(bands) ** 1.5 * np.exp(9.6 + size)).round()
    rows = [
        areas[["id"]].assign(
            band=f"band {i}",
            people=people / len(bands),
            deaths=rng.poisson(share * people * rate / 1e5),
        )
        for i, share in enumerate(bands)
    ]
    ids = areas["id"]
    flows = {"origin": [*ids, *ids], "destination": [*ids, *np.roll(ids, 1)]}
    return areas, pd.concat(rows), pd.DataFrame(flows).assign(weight=np.repeat([9, 1], AREAS))


def hide(deaths, how, column="deaths"):
    shown = deaths["deaths"].to_numpy() >= LIMIT
    if how == "absent":
        return deaths[shown]
    return deaths.assign(**{column: deaths[column].astype(object).where(shown, how)})


def from_frames(seed, effect, how, **more):
    areas, deaths, flows = counties(seed, effect)
    table = hide(deaths.assign(y=1e5 * deaths["deaths"] / deaths["people"]), how, "y").merge(areas)
    roles = {"unit": "id", "outcome": "y", "exposures": ["pm"], "covariates": ["x"]}
    return mobex.CrossSection.from_frames(
        table, flows, **roles | {"population": "people", "per": 1e5} | more
    )


def from_files(folder, seed, effect, how, bands=(1.0,), people_apart=False):
    areas, deaths, flows = counties(seed, effect, bands)
    # Bands of exactly one size would be taken for causes that each repeat the population.
    deaths["people"] += deaths["band"] == "band 1"
    tables = {"air": areas, "deaths": hide(deaths, how)}
    if people_apart:
        tables |= {
            "people": deaths.drop(columns="deaths"),
            "deaths": tables["deaths"].drop(columns="people"),
        }
    for name, table in (tables | {"flows": flows}).items():
        table.to_csv(folder / f"{name}.csv", index=False)
    columns = {"unit": "id", "outcome": "deaths", "population": "people", "covariates": ["x"]}
    return load(
        folder,
        tables=[f"{name}.csv" for name in tables],
        columns=columns,
        outcome={"kind": "count", "label": "deaths", "strata": ["band"] if len(bands) > 1 else []},
        exposures={"pm": ["pm"]},
        flows={"file": "flows.csv", "measures": "time"},
        estimators=["basis"],
    )


def holds(data, effect):
    found = mobex.fit(data, "basis", mobility=False, iterations=600).effect(
        mobex.Shift(by={"pm": STEP})
    )
    return found.lower < STEP * effect < found.upper


@data_sets(12, 200)
@pytest.mark.parametrize("effect", [0, 3])
@pytest.mark.parametrize("how", ["Suppressed", "absent", None])
def test_intervals_cover_with_half_the_areas_suppressed(how, effect, count):
    assert covers([holds(from_frames(seed, effect, how), effect) for seed in range(count)], 0.9)


@data_sets(8, 150)
@pytest.mark.parametrize(
    ("how", "people_apart"), [("Suppressed", False), ("absent", False), ("absent", True)]
)
def test_so_they_do_with_suppressed_strata(tmp_path, how, people_apart, count):
    studies = (
        from_files(tmp_path, seed, 0, how, (0.3, 0.7), people_apart) for seed in range(count)
    )
    assert covers([holds(study.cross_section(), 0) for study in studies], 0.9)


def test_keeping_every_area_that_has_a_count_would_fake_a_benefit():
    """Without `per`, nothing shows that the outcome is of counts."""
    effects = [from_frames(seed, 0, "absent", per=None) for seed in range(12)]
    assert np.mean([holds(effect, 0) for effect in effects]) < 0.5


def test_marks_alone_suffice_where_the_counts_cannot_be_told():
    assert covers(
        [holds(from_frames(seed, 0, "Suppressed", per=None), 0) for seed in range(12)], 0.9
    )


def test_without_populations_no_conclusion_is_allowed():
    (caveat,) = from_frames(0, 0, "Suppressed", per=None, population=None).caveats
    assert (caveat.code, caveat.casts_doubt) == ("selected_on_outcome", True)


@pytest.mark.parametrize("seed", range(6))
def test_complete_counts_beside_a_national_table_lose_no_area(seed):
    areas, deaths, flows = counties(seed, 0)
    table = deaths.assign(y=1e5 * deaths["deaths"] / deaths["people"]).merge(areas)
    city = table[table["people"] > 40_000]
    data = mobex.CrossSection.from_frames(
        city, flows, unit="id", outcome="y", exposures=["pm"], population="people", per=1e5
    )
    assert (len(data), data.caveats) == (len(city), ())


def test_the_report_says_which_areas_the_estimate_speaks_for(tmp_path):
    study = from_files(tmp_path, 0, 0, "absent")
    least = study.cross_section().caveats[0].details["people"]
    assert least <= study.cross_section().population.min() < 1.05 * least
    for notebook in ("data_prep", "main_effects", "summary"):
        assert f"at least {least:,.0f} people" in run_notebook(notebook, study, out=study.out).text
    assert pd.read_csv(study.out / "effects.csv")["warning"].str.contains("only areas of at").all()


def study_of(folder, areas, flows, deaths, entry=None, columns=None, **settings):
    for name, table in {"air": areas, "flows": flows, "deaths": deaths}.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    roles = {"unit": "id", "outcome": "deaths", "population": "people", "covariates": ["x"]}
    return load(
        folder,
        tables=["air.csv", {"file": "deaths.csv", **(entry or {})}],
        columns=roles | (columns or {}),
        exposures={"pm": ["pm"]},
        flows={"file": "flows.csv", "measures": "time"},
        **{"outcome": {"kind": "count"}} | settings,
    )


@pytest.mark.parametrize("way", ["absent causes", "blank causes", "derived"])
def test_a_sum_of_suppressed_parts_is_treated_as_if_they_were_marked(tmp_path, way):
    areas, deaths, flows = counties(0, 0, (0.3, 0.3, 0.4))
    marked = study_of(tmp_path, areas, flows, hide(deaths, "Suppressed"), {"add_up": "band"})
    expected = marked.cross_section()
    if way == "derived":
        wide = hide(deaths, None).pivot(index=["id", "people"], columns="band", values="deaths")
        total = {"deaths": "`band 0` + `band 1` + `band 2`"}
        study = study_of(tmp_path, areas, flows, wide.reset_index(), derive=total)
    else:
        shown = hide(deaths, "absent" if way == "absent causes" else None)
        study = study_of(tmp_path, areas, flows, shown, {"add_up": "band"})
    data = study.cross_section()
    assert [caveat.code for caveat in data.caveats] == ["larger_areas"]
    assert data.population.min() == pytest.approx(expected.population.min(), rel=0.1)


def test_an_adjusted_rate_is_limited_to_larger_areas_too(tmp_path):
    areas, deaths, flows = counties(0, 0)
    rates = deaths.assign(y=1e5 * deaths["deaths"] / deaths["people"])
    # The first is marked, and has no population; the rest of the small ones are absent.
    shown = pd.concat(
        [hide(rates, "absent"), rates.query("deaths < 10")[["id"]][:1].assign(y="Suppressed")]
    )
    crude, adjusted = (
        study_of(
            tmp_path,
            areas,
            flows,
            shown,
            columns={"outcome": "y"},
            outcome={"kind": kind, "per": 1e5},
        ).cross_section()
        for kind in ("rate", "adjusted_rate")
    )
    assert adjusted.caveats == crude.caveats != ()
    assert len(adjusted) == len(crude) < len(shown) - 1


@pytest.mark.parametrize("ids_tell", [True, False])
def test_a_regions_policy_does_not_pass_by_the_areas_that_are_omitted(tmp_path, ids_tell):
    areas, deaths, flows = counties(0, 0)
    state = deaths["id"] // 100 if ids_tell else deaths["id"] % 12 + 100
    shown = hide(deaths.assign(state="state " + state.astype(str)), "absent")
    shown = pd.concat([shown.assign(year=2001), shown.assign(year=2002)])
    policies = {"cut": {"scale": {"pm": 0.9}, "regions": ["state 103"]}}
    study = study_of(
        tmp_path,
        areas,
        flows,
        shown,
        columns={"region": "state", "year": "year"},
        policies=policies,
    )
    if ids_tell:
        assert list(study.policy("cut", None).where) == [str(i) for i in range(10_300, 10_400)]
    else:
        with pytest.raises(mobex.InputError, match="a policy for a region would miss them"):
            study.policy("cut", None)
    ranked = targeting.ranking(study, study.fit(None, "basis"), study.shift(size=-0.05))
    assert set(ranked["region"].notna()) == {ids_tell}
