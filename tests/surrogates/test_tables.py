"""Tables as people and spreadsheets save them."""

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mfopt.errors import MfoptError
from mfopt.surrogates.cells import parse_column
from mfopt.surrogates.sheets import cell_of, read_sheets
from mfopt.surrogates.table import table_in

PLAIN = "run,D2 [mm],beta,Head\nA,268.5,-14,1080.25\nB,270,0.5,1.125\nC,2.861e2,24,0.75\n"
GERMAN = PLAIN.replace(",", ";").replace(".", ",")
X, Y = [[268.5, -14], [270, 0.5], [286.1, 24]], [[1080.25], [1.125], [0.75]]


@pytest.fixture
def read(tmp_path):
    def table(content, inputs=("d2", "beta"), outputs=("head",), fidelity=None, encoding="utf-8"):
        (path := tmp_path / "runs.csv").write_bytes(content.encode(encoding))
        return table_in(read_sheets(path), inputs, outputs, fidelity)

    return table


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        (PLAIN, "utf-8-sig"),
        (GERMAN.replace("\n", "\r\n").replace("run", "Größe"), "cp1252"),
        (GERMAN.replace(";", "\t"), "utf-16"),
        ("sep=;\nPump 7, series 2;;;\nbeta;3;4;\n;;;\n" + GERMAN.replace("B", ";;;\n\nB"), "utf-8"),
        (GERMAN.replace("1080,25", "1.080,25").replace("-", "\N{MINUS SIGN}"), "utf-8"),
        (PLAIN.replace("1080.25", '"1,080.25"').replace("0.75", "75%").replace("A", '"first, of\nall"'), "utf-8"),
        (PLAIN.replace("Head\n", "Head\n-,mm,deg,m\n") + "Mean,1,2,3\n# 1,2,3,4\nSaved on 2 May\n", "utf-8"),
        (PLAIN.replace("B", "run,D2 [mm],beta,Head\nB").replace("\n", "\r"), "utf-8"),
        ("  " + PLAIN.replace(" [mm]", "").replace(",", "   ").replace("\n", " \n  "), "utf-8"),
    ],
)
def test_every_spelling_gives_the_same_numbers(read, content, encoding):
    table = read(content, encoding=encoding)
    assert (table.x.tolist(), table.y.tolist()) == (X, Y)


def test_a_workbook_gives_the_sheet_that_has_the_columns(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    runs = book.create_sheet("Runs")
    for row in (["Pump 7"], [], [None, "D2", "beta", "head"], *([None, *x, *y] for x, y in zip(X, Y, strict=True))):
        runs.append(row)
    runs["B4"] = "268,5"
    book.save(path := tmp_path / "book.xlsx")
    table = table_in(read_sheets(path), ["D2", "beta"], ["head"], None)
    assert (table.x.tolist(), table.y.tolist()) == (X, Y)

    book.copy_worksheet(runs)["D4"] = 5
    book.save(path)
    with pytest.raises(MfoptError, match=r"give one of .*book.xlsx#Runs, "):
        table_in(read_sheets(path), ["D2", "beta"], ["head"], None)
    assert table_in(read_sheets(tmp_path / "book.xlsx#runs copy"), ["D2"], ["head"], None).y[0] == 5


def test_a_missing_output_costs_only_that_output_and_each_loss_is_told(read):
    table = read("a\tb\tc\n1\t\t3\n\t5\t6\n7\t8\tfailed\n2\t#DIV/0!\t4\n9\t1\n", ["a"], ["b", "c"])
    np.testing.assert_equal(np.c_[table.x, table.y], [[1, np.nan, 3], [7, 8, np.nan], [2, np.nan, 4]])
    assert [note.split("left out ")[1] for note in table.notes] == [
        "row 6: fewer cells than the other rows",
        "row 3: an input is missing",
        "rows 2, 5: 'b' is missing",
        "row 4: 'c' is missing",
    ]


def test_an_exact_name_wins_and_a_star_stands_for_any_text(read):
    table = read("d,D,x_1,x_2,R*,Rho\n1,2,3,4,5,6\n", ["D", "X_*"], ["r*"])
    assert (list(table.inputs), table.x.tolist(), table.y.tolist()) == (["D", "x_1", "x_2"], [[2, 3, 4]], [[5]])


def test_fidelities_are_not_mixed(read):
    content = "Fidelity,d2,beta,head\ncoarse,1,2,3\nfine,1,2,4\n"
    with pytest.raises(MfoptError, match="mixes the fidelities 'coarse', 'fine'"):
        read(content)
    assert read(content, fidelity="fine").y.tolist() == [[4]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("1,2,3\n4,5,6\n", "no row names the columns"),
        ("d2,beta,head\n", "no rows of numbers"),
        (PLAIN.replace("Head", "Heads"), "no column 'head'; did you mean 'Heads'"),
        ("Title\n" + PLAIN.replace("Head", "H"), r"no column 'head'; it has run, D2 \[mm\], beta, H"),
        (PLAIN.replace("run", "beta"), "several columns called 'beta'"),
        (PLAIN.replace("run", "HEAD"), "may be any of HEAD, Head"),
        (PLAIN.replace("0.5", "O.5"), r"runs.csv:3: beta 'O.5' is not a number"),
        (PLAIN.replace("B", '"B'), "a quotation mark is not closed"),
        (PLAIN.replace("0.5", "1e999"), "too large"),
        (PLAIN.replace("0.5", "0,5"), "runs.csv:3: 5 values under 4 names"),
        ("d2,beta,head\n1,low,3\n2,high,4\n", "'beta' holds no numbers"),
        ('d2,beta,head\n1,2,"1,250"\n', "decimals or thousands"),
        ("d2,beta,head\n\0\0\0\1\2", "neither a text file"),
    ],
)
def test_a_faulty_table_gets_a_message(read, content, message):
    with pytest.raises(MfoptError, match=message):
        read(content)


@pytest.mark.parametrize(("name", "message"), [("a.xlsx", "not a usable workbook"), ("a.xls", "save it as .xlsx")])
def test_a_faulty_workbook_gets_a_message(tmp_path, name, message):
    (tmp_path / name).write_text(PLAIN)
    with pytest.raises(MfoptError, match=message):
        read_sheets(tmp_path / name)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.floats(-1e9, 1e9), st.integers(0, 5), st.sampled_from([",.", ".,", " ,", "'."]))
def test_a_number_is_read_in_any_locale_that_its_neighbour_shows(value, digits, marks):
    cell = f"{value:,.{digits}f}".translate(str.maketrans(",.", marks))
    cells = [cell, f"0{marks[1]}5", cell_of(value)]
    assert parse_column(cells[:2], [None] * 2, set(), ";").values[0] == round(value, digits)
    assert parse_column(cells[1:], [None] * 2, set(), ";").values[1] == value
