"""The decoder and the number parser."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mfopt.text import decode, find_decimal_marks, infer_decimal_mark, parse_number, split_number

WESTERN = ["Diamètre;Épaisseur;Débit", "Ø [mm];Winkel [°];Höhe", "exit_angle = -41.5 °", "Q [m³/h]", "Ra [µm]", "Año"]
OTHER = {"cp1251": "Диаметр;Напор", "cp1253": "Διάμετρος;Παροχή", "cp932": "直径;流量;効率", "gbk": "直径;流量;效率"}


@pytest.mark.parametrize("row_count", [0, 1, 200])
def test_short_and_long_files_decode_as_written(row_count):
    samples = [(encoding, text) for encoding in ("cp1252", "utf-8", "utf-8-sig", "utf-16") for text in WESTERN]
    for encoding, header in [*samples, *OTHER.items()]:
        text = f"{header}\r\n" + "230,5;10;80,25\r\n" * row_count
        assert decode(text.encode(encoding)) == text, encoding


def test_binary_data_is_not_text_and_typographic_signs_become_ascii():
    assert decode(b"PK\3\4\0\0") is None
    assert decode("\u22121\xa0450;\u20132;3\u20134".encode()) == "-1 450;-2;3\u20134"


@pytest.mark.parametrize(
    ("column", "other_cells", "delimiter", "expected"),
    [
        ("950 1.450 2.900", "230", ";", [950, 1450, 2900]),
        ("950 1,450 2,900", "230", ";", [950, 1450, 2900]),
        ("950 1,450", "230", ",", [950, 1450]),
        ("1.450 2.900", "0,5", ";", [1450, 2900]),
        ("1.450 2.900", "0.5", ";", [1.45, 2.9]),
        ("1.450 2.900", "230", ",", [1.45, 2.9]),
        ("1,450 2,900", "230", ";", [1.45, 2.9]),
        ("1.453 2.900", "230", ";", [1.453, 2.9]),
        ("1 1.125 2 1.250", "230", ";", [1, 1.125, 2, 1.25]),
        ("0,5 1.450", "0.5", "\t", [0.5, 1450]),
        ("950 1.453", "230", ";", None),
        ("950 1.450", "0.5", ";", None),
        ("950 1.450", "230", ",", None),
        ("1.450 2.900", "230", ";", None),
        ("1,450 2,900", "230", "\t", None),
        ("1,450 2.900", "230", "\t", None),
    ],
)
def test_an_ambiguous_separator_is_settled_by_the_other_numbers_or_refused(column, other_cells, delimiter, expected):
    mark = infer_decimal_mark(column.split(), find_decimal_marks(other_cells.split()), delimiter)
    if expected is None:
        with pytest.raises(ValueError, match="decimals or thousands"):
            parse_number(column.split()[-1], mark)
    else:
        assert [parse_number(cell, mark) for cell in column.split()] == expected


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.floats(-1e9, 1e9), st.integers(0, 5), st.sampled_from([",.", ".,", " ,", "'."]))
def test_a_number_with_a_unit_is_read_in_any_locale(value, digits, marks):
    cell = f"{value:,.{digits}f}".translate(str.maketrans(",.", marks))
    assert split_number(f"{cell} deg") == (cell, "deg")
    assert parse_number(cell, infer_decimal_mark([cell, f"0{marks[1]}5"], set())) == round(value, digits)
