import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mobex
from mobex.core.mobility import Network
from worlds import make_world


def flows_of(*rows):
    return pd.DataFrame(rows, columns=["origin", "destination", "weight"])


def section(flows, exposure, without_outcome=""):
    table = pd.DataFrame({"id": list(exposure), "w": list(exposure.values())})
    table["y"] = [np.nan if id in without_outcome else i for i, id in enumerate(exposure)]
    return mobex.CrossSection.from_frames(table, flows, unit="id", outcome="y", exposures=["w"])


FLOWS = flows_of(
    *[("A", "A", 6), ("A", "B", 1), ("A", "C", 3)],
    *[("B", "B", 5), ("B", "C", 5)],
    ("C", "C", 2),
)
EXPOSURE = {"A": 1.0, "B": 10.0, "C": 20.0}


def test_tau_and_g_by_hand():
    data = section(FLOWS, EXPOSURE)
    assert data.time_at_home.tolist() == pytest.approx([0.6, 0.5, 1.0])
    assert data.away["w"].tolist() == pytest.approx([17.5, 20.0, 20.0])


def test_counts_of_people_are_not_time():
    tau = Network.from_flows(FLOWS).with_time_away(0.25).time_at_home
    assert tau.tolist() == pytest.approx([0.9, 0.875, 1.0])


def test_repeated_pairs_add_up():
    halves = pd.concat([FLOWS.assign(weight=FLOWS["weight"] / 2)] * 2)
    split = pd.concat(
        [halves.iloc[:6], FLOWS.assign(weight=FLOWS["weight"] / 4).iloc[[*range(6)] * 2]]
    )
    pd.testing.assert_frame_equal(section(split, EXPOSURE).away, section(FLOWS, EXPOSURE).away)
    extra = section(pd.concat([FLOWS, flows_of(("A", "B", 2))]), EXPOSURE)
    assert (extra.time_at_home["A"], extra.away["w"]["A"]) == pytest.approx((0.5, 15.0))


def test_flows_without_any_home_row_are_refused():
    with pytest.raises(mobex.InputError, match="home-to-home"):
        section(FLOWS.query("origin != destination"), EXPOSURE)


def test_a_destination_without_an_outcome_still_counts():
    data = section(FLOWS, EXPOSURE, without_outcome="C")
    assert data.away["w"].to_dict() == pytest.approx({"A": 17.5, "B": 20.0})
    home, away = data.change(mobex.Shift(by={"w": 1}, where=["C"]))
    assert (home.ravel().tolist(), away.ravel().tolist()) == ([0, 0], [0.75, 1.0])


def test_a_destination_without_exposure_counts_for_tau_alone():
    data = section(FLOWS, EXPOSURE | {"C": np.nan})
    assert data.time_at_home.tolist() == pytest.approx([0.6, 0.5])
    assert data.away["w"]["A"] == pytest.approx(10.0)
    assert data.mapping.unknown_share.tolist() == pytest.approx([0.75, 1.0])


@pytest.mark.parametrize(("exposure", "unit"), [(EXPOSURE, "C"), (EXPOSURE | {"C": np.nan}, "B")])
def test_a_unit_that_reaches_no_known_place_is_its_own_destination(exposure, unit):
    data = section(FLOWS, exposure)
    assert data.away["w"][unit] == exposure[unit]
    home, away = data.change(mobex.Shift(by={"w": 2}, where=[unit]))
    row = data.units.get_loc(unit)
    assert home[row] == away[row] == 2


@pytest.mark.parametrize("extra", [[], [("D", "D", 0)], [("A", "D", 1)]])
def test_a_unit_without_flows_is_dropped_and_counted(extra):
    data = section(flows_of(*FLOWS.to_numpy(), *extra), EXPOSURE | {"D": 5.0})
    assert list(data.units) == ["A", "B", "C"]
    assert data.join.frame().iloc[-1].tolist() == ["flows", 3, 1, "no flows from it"]
    assert list(data.join.steps[-1].lost) == ["D"]


@given(st.integers(0, 10**6), st.integers(2, 12), st.floats(0.1, 1))
def test_the_sparse_mapping_equals_the_dense_formula(seed, n, density):
    rng = np.random.default_rng(seed)
    time = rng.uniform(size=(n, n)) * (rng.uniform(size=(n, n)) < density) + np.eye(n)
    ids, exposure = [f"u{i:02d}" for i in range(n)], rng.normal(size=n)
    flows = flows_of(*[(ids[i], ids[j], time[i, j]) for i, j in rng.permutation(np.argwhere(time))])
    data = section(flows, dict(zip(ids, exposure, strict=True)))

    leaving = time - np.diag(np.diag(time))
    expected = [
        row @ exposure / row.sum() if row.any() else exposure[i] for i, row in enumerate(leaving)
    ]
    np.testing.assert_allclose(data.away["w"], expected, atol=1e-12)
    np.testing.assert_allclose(data.time_at_home, np.diag(time) / time.sum(axis=1))


def test_nothing_is_n_by_n():
    n = 30_000
    world = make_world(0, n=n)
    mobex.fit(make_world(0).data(), "basis")
    tracemalloc.start()
    mobex.fit(world.data(), "basis").effect(mobex.Shift(sd=0.05, where=world.table["id"][:100]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < n * n / 8
