"""mobex overwrites nobody's work, and drops no edit."""

import json
import os
import shutil
from contextlib import nullcontext

import pandas as pd
import pytest

import mobex
from mobex.core.effects import COLUMNS
from mobex.study import folder
from mobex.workbook.cli import main
from mobex.workbook.notebooks import PAIRS, find_notebooks, pair_up
from studies import ROOT, StudyFiles

ROWS = pd.DataFrame({"value": [1]})


@pytest.mark.parametrize(
    "name", ["effects.csv", "report/index.html", "results/mine.json", "manifest.json"]
)
def test_a_folder_with_someones_own_file_is_refused(files, capsys, name):
    own = files.folder / "paper" / name
    own.parent.mkdir(parents=True)
    own.write_text("my own work")
    assert main(["run", str(files.write()), "--out", "paper"]) == 2
    assert f"{files.folder / 'paper'} holds {name.split('/')[0]}" in capsys.readouterr().err
    with pytest.raises(mobex.InputError, match="would overwrite"):
        mobex.load_study(files.write(), "paper").record(ROWS, "mine")
    assert [path for path in (files.folder / "paper").rglob("*") if path.is_file()] == [own]
    assert own.read_text() == "my own work"


@pytest.mark.parametrize("name", ["small", "another"])
def test_so_is_another_studys(files, name):
    mobex.load_study(files.write(), "shared").record(ROWS, "mine")
    (files.folder / "elsewhere").mkdir()
    other = StudyFiles(files.folder / "elsewhere")
    other.settings["name"], other.table["y"] = name, other.table["y"] + 1
    with pytest.raises(mobex.InputError, match="another study, small"):
        mobex.load_study(other.write(), "shared").record(ROWS, "mine")


def test_a_study_keeps_its_folder_when_it_is_edited_moved_or_copied(files, tmp_path_factory):
    mobex.load_study(files.write(), "out").record(ROWS, "mine")
    files.settings |= {"name": "renamed", "shift_sd": 0.2}
    folder.claim(mobex.load_study(files.write(), "out"))
    copy = shutil.copytree(files.folder, tmp_path_factory.mktemp("copy") / "workbook")
    folder.claim(mobex.load_study(copy / "study.yml", copy / "out"))
    folder.claim(mobex.load_study(files.write().rename("moved.yml"), "out"))
    assert list(mobex.read_results("out")) == ["mine"]


@pytest.mark.parametrize(("name", "is_accepted"), [("small", True), ("another", False)])
def test_a_folder_of_format_1_is_known_by_its_manifest(files, name, is_accepted):
    study = mobex.load_study(files.write(), "old")
    (study.out / "report").mkdir(parents=True)
    (study.out / "report/index.html").write_text("Made with mobex 0.2.0.")
    (study.out / "effects.csv").write_text(",".join(COLUMNS))
    settings = study.settings.model_dump(mode="json") | {"name": name}
    (study.out / "manifest.json").write_text(
        json.dumps({"format_version": 1, "inputs": {}, "settings": settings})
    )
    with nullcontext() if is_accepted else pytest.raises(mobex.InputError, match="another study"):
        study.record(ROWS, "mine")
    assert (study.out / "results").exists() == is_accepted


@pytest.fixture
def twins(files):
    shutil.copytree(ROOT / "notebooks", "notebooks")
    return {suffix: files.folder / f"notebooks/02_mobility.{suffix}" for suffix in ("py", "ipynb")}


def edit(path, title):
    path.write_text(path.read_text().replace("# Mobility", f"# {title}"))


@pytest.mark.parametrize("suffix", ["py", "ipynb"])
def test_the_edited_twin_counts_whichever_was_saved_last(twins, suffix):
    edit(twins[suffix], "Mine")
    os.utime(twins[suffix], (0, 0))
    assert find_notebooks()["mobility"].title == "Mine"
    pair_up()
    assert all("# Mine" in path.read_text() for path in twins.values())
    # Now that they agree again, putting one back as it first was is an edit too.
    twins[suffix].write_text(twins[suffix].read_text().replace("# Mine", "# Mobility"))
    assert find_notebooks()["mobility"].title == "Mobility"


def test_twins_that_may_both_hold_an_edit_are_refused(twins):
    edit(twins["py"], "One")
    edit(twins["ipynb"], "Other")
    with pytest.raises(mobex.InputError, match=r"02_mobility\.ipynb and 02_mobility\.py differ"):
        find_notebooks()
    shutil.copy(ROOT / "notebooks/02_mobility.ipynb", twins["ipynb"])
    twins["py"].with_name(PAIRS).unlink()
    with pytest.raises(mobex.InputError, match="either may hold an edit"):
        find_notebooks()
