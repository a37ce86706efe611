"""Input past a limit is refused before it is read."""

import pytest

import mobex
from mobex.inputs.limits import LIMITS
from studies import ROOT


def test_the_documented_limits_are_the_real_ones():
    page = " ".join((ROOT / "docs" / "study-file.md").read_text().split())
    assert [name for name, most in LIMITS.items() if f"{most:,} {name}" not in page] == []


@pytest.mark.parametrize("limit", LIMITS)
def test_each_limit_is_enforced(files, monkeypatch, limit):
    monkeypatch.setitem(LIMITS, limit, 1)
    with pytest.raises(mobex.InputError, match=f"{limit} are over the limit of 1"):
        files.load()


def test_a_huge_table_is_refused_from_its_size(files):
    files.write()
    with (files.folder / "table.csv").open("ab") as file:
        file.write(b"1,2\n" * 20_000)
        file.truncate(2_000_000_000)  # sparse, so it takes no room
    with pytest.raises(mobex.InputError, match="rows in a table are over"):
        mobex.load_study("study.yml")


def test_aliases_cannot_blow_up_a_small_study_file(files):
    levels = [f"a{i + 1}: &a{i + 1} [{', '.join([f'*a{i}'] * 9)}]" for i in range(12)]
    files.write().write_text("\n".join(["a0: &a0 [x]", *levels, "years: *a12", "columns: *a12"]))
    with pytest.raises(mobex.InputError, match="unknown key"):
        mobex.load_study("study.yml")
