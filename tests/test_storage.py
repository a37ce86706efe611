"""Stored fits and recorded results."""

import json
import os

import arviz
import numpy as np
import pandas as pd
import pytest

import mobex
from mobex.base.digests import LIBRARY, logic_of
from mobex.core.effects import COLUMNS
from mobex.study.provenance import CALCULATIONS
from studies import command
from workbooks import run_notebook


@pytest.fixture
def study(files):
    files.settings["options"] = {"bart": {"iterations": 200, "trees": 20}}
    return files.load()


def fit_files(study):
    return list((study.out / "fits").glob("*.nc"))


@pytest.mark.parametrize("estimator", ["basis", "bart"])
def test_a_stored_fit_answers_a_new_policy_without_sampling(study, estimator, monkeypatch):
    first = study.fit(2002, estimator)
    monkeypatch.setattr(mobex.Fit, "sample", lambda _: pytest.fail("sampled again"))
    second = mobex.load_study(study).fit(2002, estimator)
    policy = mobex.Shift(by={"b": -0.3}, where=["00001", "00050"])
    np.testing.assert_array_equal(second.effect(policy).draws, first.effect(policy).draws)
    opened = arviz.from_netcdf(fit_files(study)[0])
    np.testing.assert_array_equal(opened["posterior"]["omega"], first.posterior["omega"])


def test_other_data_options_or_seeds_make_other_fits(study, files):
    for options in ({}, {}, {"seed": 2}, {"degree": 1}, {"mobility": False}):
        study.fit(2002, "basis", **options)
    files.table.loc[300, "y"] += 1
    files.load().fit(2002, "basis")
    assert len(fit_files(study)) == 5


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:50_000] + bytes(9000) + b[59_000:]],
)
def test_a_damaged_fit_is_made_again(study, damage):
    before = study.fit(2002, "basis").effect(study.shift())
    (path,) = fit_files(study)
    path.write_bytes(damage(path.read_bytes()))
    assert study.fit(2002, "basis").effect(study.shift()) == before


def record(study, year, estimator="ipw"):
    rows = study.fit(year, estimator).effects(study.shift())
    study.record(rows, "mine")
    return rows


def effects_csv(study):
    return pd.read_csv(study.out / "effects.csv")


def test_records_add_up_to_effects_csv(study):
    rows = [record(study, year) for year in (2001, 2002, 2002)]
    table = effects_csv(study)
    assert list(table.columns) == COLUMNS
    assert table["estimate"].tolist() == pytest.approx(
        [frame["estimate"][0] for frame in rows[:2]], rel=1e-12
    )


def test_stale_results_are_kept_but_not_shown(study, files):
    record(study, 2001)
    files.settings["estimators"] = ["ipw"]
    assert len(files.load().results.effects()) == 1
    files.table.loc[300, "y"] += 1
    changed = files.load()
    assert changed.results.effects().empty
    record(changed, 2002)
    assert effects_csv(changed)["year"].tolist() == [2002]
    stored = mobex.read_results(changed.out)["mine"]
    assert stored[["year", "outdated"]].to_numpy().tolist() == [[2001, True], [2002, False]]
    record(changed, 2001)
    assert not mobex.read_results(changed.out)["mine"]["outdated"].any()


def test_a_year_taken_off_the_list_is_not_shown(study, files):
    record(study, 2001)
    files.settings["years"] = [2002]
    assert files.load().results.effects().empty


def test_a_pooled_result_depends_on_the_years_and_any_result_on_all_options(study, files):
    study.record(record(study, 2002).assign(year=pd.NA), "pooled")
    files.settings["years"] = [2002]
    assert files.load().results.effects()["analysis"].tolist() == ["mine"]
    files.settings["options"]["basis"] = {"degree": 1}
    assert files.load().results.effects().empty


def write_version_1(folder, analysis, rows):
    labels = {"analysis": analysis, "year": 2001, "estimator": "basis"}
    usual = (
        dict.fromkeys(COLUMNS) | labels | {"exposures": "both", "mobility": True, "spatial": True}
    )
    usual |= {
        "policy": "shift",
        "group": "all",
        "part": "total",
        "average": "units",
        "scale": "outcome",
    }
    stored = {
        "format_version": 1,
        "fingerprint": analysis,
        "simulated": False,
        "listed": True,
    } | labels
    path = folder / "results" / f"{analysis}-2001-basis.json"
    path.parent.mkdir(exist_ok=True, parents=True)
    path.write_text(json.dumps(stored | {"rows": [usual | {"warning": ""} | row for row in rows]}))
    return path


def test_version_1_records_open_whole(tmp_path):
    main = {"variant": "main", "estimate": 2.0, "lower": 1.0, "upper": 3.0, "n": 9}
    other = {"variant": "linear", "estimate": -2.0, "lower": -3.0, "upper": -1.0, "choice": "lines"}
    write_version_1(tmp_path, "main_effects", [main | {"warning": "not converged (as it was)"}])
    write_version_1(
        tmp_path, "policy", [main | {"warning": "specifications disagree in sign: lines"}]
    )
    path = write_version_1(
        tmp_path, "robustness", [r | {"role": "specification"} for r in (main, other)]
    )
    results = mobex.read_results(tmp_path)
    assert results["main_effects"][["estimate", "n", "warning"]].to_numpy().tolist() == [
        [2.0, 9, "not converged (as it was); specifications disagree in sign: lines"]
    ]
    assert list(results["policy"]["warning"]) == ["specifications disagree in sign: lines"]
    assert list(results["robustness"]["choice"].fillna("")) == ["", "lines"]
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    with pytest.raises(mobex.InputError, match="newer mobex"):
        mobex.read_results(tmp_path)


def test_a_record_is_current_while_the_records_that_it_read_are(files):
    files.settings["estimators"] = ["basis"]
    run_notebook("main_effects", files.write(), year=2001)
    run_notebook("summary", files.write())
    assert "summary" in set(effects_csv(files.load())["analysis"])
    run_notebook("main_effects", files.write(), year=2001)
    assert "summary" in set(effects_csv(files.load())["analysis"])
    run_notebook("main_effects", files.write(), year=2002)
    assert "summary" not in set(effects_csv(files.load())["analysis"])
    stored = mobex.read_results(files.load().out)
    assert stored["summary"]["outdated"].all()
    assert not stored["main_effects"]["outdated"].any()


def test_comments_and_wording_outdate_no_result():
    source = (
        'def f(x):\n    """Old."""\n    if x:\n        raise ValueError("old")\n    return x + 1\n'
    )
    reworded = "# A comment.\n" + source.replace("ld", "ther").replace("x + 1", "(x+1)")
    assert logic_of(source) == logic_of(reworded) != logic_of(source.replace("1", "2"))
    calculating = {path for pattern in CALCULATIONS for path in LIBRARY.glob(pattern)}
    assert LIBRARY / "analyses/gate.py" in calculating
    assert not calculating & {
        LIBRARY / name for name in ("base/wording.py", "plots/maps.py", "prose/verdict.py")
    }


def test_a_warning_that_the_user_wrote_is_kept(study):
    study.record(record(study, 2001).assign(warning="my own doubt"), "mine")
    assert effects_csv(study)["warning"].tolist() == ["my own doubt"]


def test_a_column_of_the_users_own_is_not_taken_for_a_mark(study):
    study.record(pd.DataFrame({"trial": [1, 2]}), "mine")
    assert mobex.read_results(study.out)["mine"]["trial"].tolist() == [1, 2]


def test_estimates_with_the_same_labels_are_refused(study):
    rows = record(study, 2001)
    with pytest.raises(mobex.InputError, match="same labels"):
        study.record(pd.concat([rows, rows]), "mine")


def test_a_whole_run_drops_the_fits_that_nothing_uses(files):
    files.settings |= {"estimators": ["basis"], "years": 2002, "exposures": {"one": ["a"]}}
    files.with_short_notebooks().settings["options"] = {"basis": {"iterations": 200}}
    study, fits = files.load(), files.folder / "outputs" / "small" / "fits"
    for degree in (2, 3):
        study.fit(2002, "basis", degree=degree)
    long_ago, lately = sorted(fits.glob("*.nc"))
    os.utime(fits / f".{long_ago.name}.used", (0, 0))
    (mine := fits / "my-own-draws.nc").write_text("mine")
    assert command("run", files.write(), "--notebook", "summary", cwd=files.folder).returncode == 0
    assert long_ago.exists()
    assert command("run", files.write(), cwd=files.folder).returncode == 0
    assert (long_ago.exists(), lately.exists(), mine.exists()) == (False, True, True)
    kept = set(fits.glob("*.nc"))
    files.load().fit(2002, "basis")
    assert set(fits.glob("*.nc")) == kept
