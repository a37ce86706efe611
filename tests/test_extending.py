"""A reader adds a model, a subgroup, a specification or an estimator: it reaches the results."""

import importlib
import inspect
import pkgutil
import re
import sys
import types

import numpy as np
import pandas as pd
import pytest

import mobex
from mobex.estimators import REGISTRY
from studies import ROOT
from workbooks import run_notebook


def effects_csv(files):
    return pd.read_csv(files.load().out / "effects.csv")


def test_help_can_show_every_signature():
    """An annotation that is imported only for type checking must not be evaluated."""
    hidden = []
    for found in pkgutil.walk_packages(mobex.__path__, "mobex."):
        if found.name == "mobex.__main__":
            continue
        members = list(vars(importlib.import_module(found.name)).values())
        members += [m for owner in members if inspect.isclass(owner) for m in vars(owner).values()]
        for function in filter(inspect.isfunction, members):
            try:
                inspect.signature(function)
            except NameError:
                hidden += [function.__qualname__] * function.__module__.startswith("mobex")
    assert hidden == []


def test_a_model_is_one_line(files):
    files.settings["estimators"] = ["basis"]
    page = run_notebook("main_effects", files.write(), edit=("# fits.append", "fits.append"))
    assert "straight lines" in page.text
    assert "straight lines" in set(effects_csv(files)["variant"])
    assert "straight lines" in run_notebook("summary", files.write()).text


def test_a_model_without_a_name_is_told_how_to_get_one(files):
    edit = (
        '# fits.append(study.fit(year, "basis", degree=1, variant="straight lines"))',
        "fits += fits",
    )
    with pytest.raises(mobex.InputError, match="variant='my model'"):
        run_notebook("main_effects", files.write(), edit, estimator="basis")


def test_a_specification_is_one_line(files):
    line = 'choices = {\n    "few": Specification("x1 alone", covariates=["x1"]),'
    assert "x1 alone" in run_notebook("robustness", files.write(), edit=("choices = {", line)).text
    assert "few" in set(effects_csv(files)["variant"])
    with pytest.raises(mobex.InputError, match="unknown key 'degre'"):
        run_notebook("robustness", files.write(), edit=("degree=1", "degre=1"))


def test_a_subgroup_is_one_line(files):
    page = run_notebook("gate", files.write(), estimator="basis", by=["x2"])
    assert "high x2" in page.text
    assert {"high x2", "low x2"} < set(effects_csv(files)["group"])


@pytest.fixture
def least_squares(monkeypatch):
    """The estimator in the docs, exactly as it is printed there."""
    (code,) = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.DOTALL
    )
    module = types.ModuleType("least_squares")
    exec(code, vars(module))
    monkeypatch.setitem(sys.modules, "least_squares", module)
    monkeypatch.setitem(REGISTRY, "ols", "least_squares:LeastSquares")


def test_an_estimator_from_the_docs_appears_and_is_labelled_rightly(files, least_squares):
    ids = files.table["id"][:120]
    pd.DataFrame({"one": ids, "other": np.roll(ids, 1)}).to_csv("borders.csv", index=False)
    files.settings |= {"estimators": ["basis", "ols"], "neighbours": "borders.csv", "years": 2002}
    files.settings["subgroups"] = ["zone"]
    text = run_notebook("main_effects", files.write()).text
    assert "By ols, areas are taken as independent" in text
    assert "By ols, with mobility" in text
    assert "By ols" in run_notebook("gate", files.write()).text
    assert "does not apply to ols" in run_notebook("spatial", files.write()).text
    assert "and ols. Intervals" in run_notebook("summary", files.write()).text
    rows = effects_csv(files).query("analysis == 'main_effects'")
    assert rows.groupby("estimator")["spatial"].any().to_dict() == {"basis": True, "ols": False}
    study = files.load()
    ours, basis = (
        study.fit(2002, name, mobility=False, **options).effect(study.shift())
        for name, options in {
            "ols": {},
            "basis": {"degree": 1, "spatial": False, "precision_weights": False},
        }.items()
    )
    assert (ours.estimate, ours.sd) == pytest.approx(
        (basis.estimate, basis.sd), abs=0.15 * basis.sd
    )
