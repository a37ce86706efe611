"""Input past a limit is refused before it is read."""

import gzip
import zipfile

import pytest

import mobex
from mobex.inputs.files import Folder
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


@pytest.fixture
def nothing_is_hashed(monkeypatch):
    monkeypatch.setattr(Folder, "hashes", lambda *_: pytest.fail("the files were hashed"))


@pytest.mark.usefixtures("nothing_is_hashed")
def test_packed_files_are_judged_by_what_they_unpack_to(files, monkeypatch):
    rows = b"1,2\n" * 2_000_000
    (files.folder / "big.csv.gz").write_bytes(gzip.compress(rows, 1))
    with zipfile.ZipFile("big.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        book.writestr("sheet1.xml", rows)
    monkeypatch.setitem(LIMITS, "rows in a table", 1_500_000)
    monkeypatch.setitem(LIMITS, "bytes in a table or map", 7_000_000)
    files.settings["tables"] += ["big.csv.gz", "big.xlsx"]
    with pytest.raises(
        mobex.InputError, match=r"(?s)gz: .* rows in a table.*xlsx: 8,000,000 bytes"
    ):
        files.load()


@pytest.mark.usefixtures("nothing_is_hashed")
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
