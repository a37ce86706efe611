"""R, Stata and Parquet files keep the types that their writers gave them."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from rdata.conversion import ConverterFromPythonToR
from rdata.conversion.to_r import DEFAULT_CLASS_MAP
from rdata.parser import RObject
from rdata.unparser import unparse_file

import mobex
from mobex.inputs.file_schema import TableFile
from mobex.inputs.formats import read_chunks, read_table


def read(path):
    return read_table(path, TableFile(file=path.name), "id")


def in_r(tmp_path, values, classes, **attributes):
    """A data frame whose column `x` has some R classes and attributes."""
    converter = ConverterFromPythonToR(
        constructor_dict={**DEFAULT_CLASS_MAP, RObject: lambda own, _: own}
    )
    # Written out each time, since a reference to a symbol would depend on the order of writing.
    converter.convert_to_r_sym = lambda name: ConverterFromPythonToR().convert_to_r_sym(name)

    def vector(values, attributes):
        made = converter.convert_to_r_object(values)
        made.attributes = converter.convert_to_r_attributes(attributes)
        made.info.attributes, made.info.object = True, "class" in attributes
        return made

    names = attributes.get("labels")
    if names:
        attributes["labels"] = vector(np.array([*names.values()]), {"names": np.array([*names])})
    attributes |= {"class": np.array(classes)} if classes else {}
    data = converter.convert_to_r_data(
        pd.DataFrame({"id": np.arange(len(values), dtype=float), "x": 0.0}), file_type="rds"
    )
    data.object.value[1] = vector(values, attributes)
    unparse_file(tmp_path / "t.rds", data, file_type="rds")
    return read(tmp_path / "t.rds")


def test_integer64_keeps_its_digits_and_its_missing_values(tmp_path):
    whole = np.array([440070001011000, -1, np.iinfo(np.int64).min, 0])
    source = in_r(tmp_path, whole.view(float), ["integer64"])
    np.testing.assert_array_equal(source.covariate("x"), [440070001011000, -1, np.nan, 0])
    assert source.labels("x")[1] == "440070001011000"


@pytest.mark.parametrize(
    ("values", "classes", "attributes"),
    [
        (np.array([16435.0, 16436.0]), ["Date"], {}),
        (np.array([16435, 16436], "int32"), ["IDate", "Date"], {}),
        (1420066800.0 + np.array([-1, 0]), ["POSIXct", "POSIXt"], {"tzone": "Europe/Paris"}),
    ],
)
def test_dates_give_their_years(tmp_path, values, classes, attributes):
    assert list(in_r(tmp_path, values, classes, **attributes).years("x")) == [2014, 2015]


def test_labelled_codes_are_categories_unless_only_some_have_labels(tmp_path):
    classes = ["haven_labelled_spss", "haven_labelled", "vctrs_vctr", "double"]
    labels, missing = {"town": 1.0, "city": 2.0, "refused": 9.0}, np.array([9.0])
    source = in_r(tmp_path, np.array([2.0, 1, 9]), classes, labels=labels, na_values=missing)
    assert source.covariate("x").fillna("").tolist() == ["city", "town", ""]
    source = in_r(tmp_path, np.array([2.0, 1, 35]), classes[1:], labels=labels)
    assert source.covariate("x").tolist() == [2, 1, 35]


def test_a_scaled_column_is_numbers(tmp_path):
    source = in_r(tmp_path, np.array([-1.0, 1]), [], dim=np.array([2, 1], "int32"))
    assert source.numbers("x").tolist() == [-1, 1]


@pytest.mark.parametrize("name", ["yearmon", "difftime", "units"])
def test_an_unknown_class_is_refused_by_name_once_it_is_used(tmp_path, name):
    source = in_r(tmp_path, np.array([1.0, 2]), [name])
    assert source.ids("id").tolist() == ["0", "1"]
    with pytest.raises(mobex.InputError, match=f"'x' has R's class {name}"):
        source.numbers("x")


def test_statas_missing_values_and_periods(tmp_path):
    frame = pd.DataFrame({"id": [1, 2, 3], "age": pd.array([40, None, 41], "Int16")})
    frame.assign(month=pd.Timestamp("2015-01-01")).to_stata(
        tmp_path / "t.dta", convert_dates={"month": "tm"}
    )
    source = read(tmp_path / "t.dta")
    np.testing.assert_array_equal(source.covariate("age"), [40, np.nan, 41])
    with pytest.raises(mobex.InputError, match="Stata's format %tm"):
        source.years("month")
    pyreadstat.write_dta(
        pd.DataFrame({"id": [1, 2, 3], "urban": [1.0, "a", 2.0]}),
        tmp_path / "t.dta",
        variable_value_labels={"urban": {1: "town", 2: "city", "a": "unknown"}},
        missing_user_values={"urban": ["a"]},
    )
    assert read(tmp_path / "t.dta").covariate("urban").fillna("").tolist() == ["town", "", "city"]


def test_parquets_decimals_are_numbers_and_its_lists_are_refused(tmp_path):
    path, amounts = tmp_path / "t.parquet", [Decimal(52000), None, Decimal(7)]
    ids = [Decimal(440070001011000 + n) for n in range(3)]
    pd.DataFrame({"id": ids, "x": amounts, "many": [[1], [2], [3]]}).to_parquet(path)
    for source in (read(path), *read_chunks(path, TableFile(file=""), "id", ["id", "x", "many"])):
        np.testing.assert_array_equal(source.covariate("x"), [52000, np.nan, 7])
        assert source.ids("id")[3] == "440070001011002"
        with pytest.raises(mobex.InputError, match="a list in each cell"):
            source.covariate("many")
