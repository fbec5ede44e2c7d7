"""Tables with several headers, legends, units, ids, counts and sentinels give the clean table's numbers."""

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mfopt.errors import MfoptError
from mfopt.surrogates.sheets import read_sheets
from mfopt.surrogates.table import table_in

DESIGNS = np.random.default_rng(0).uniform([230, 10], [250, 16], (20, 2)).round(2)
CLEAN = np.c_[DESIGNS, (0.0014 * DESIGNS[:, 0] ** 2 + DESIGNS[:, 1] / 2).round(2)]


def format_rows(template, rows=CLEAN):
    """Fill `template` with each row's number {0}, D2 {1}, b2 {2} and head {3}."""
    return "".join(template.format(number, *row) + "\n" for number, row in enumerate(np.asarray(rows).tolist(), 1))


def read_table(directory, text, inputs=("D2", "b2"), outputs=("head",), fidelity=None):
    (path := directory / "runs.csv").write_text(text, encoding="utf-8")
    return table_in(read_sheets(path), inputs, outputs, fidelity)


HEADER, ROW, SPACED_ROW = "D2,b2,head\n", "{1},{2},{3}", "{1} {2} {3}"
ROWS, TOP, BOTTOM = format_rows(ROW), format_rows(ROW, CLEAN[:12]), format_rows(ROW, CLEAN[12:])
EFFICIENCIES = format_rows(ROW, np.c_[DESIGNS, 70 + DESIGNS[:, 1] / 3])
OTHER_DESIGNS = format_rows(ROW, np.c_[DESIGNS + 0.1, 70 + DESIGNS[:, 1] / 3])
LAYOUTS = {
    "reordered header": HEADER + TOP + "# edited\nhead,D2,b2\n" + format_rows("{3},{1},{2}", CLEAN[12:]),
    "commented new header": HEADER + TOP + "# head,D2,b2\n" + format_rows("{3},{1},{2}", CLEAN[12:]),
    "inserted column": HEADER + TOP + "run,cpu,D2,b2,Head\n" + format_rows("A,{0},{1},{2},{3}", CLEAN[12:]),
    "removed columns": "a,b,c,D2,b2,head\n" + format_rows("1,1,1," + ROW, CLEAN[:12]) + HEADER + BOTTOM,
    "changed unit": "D2 [mm],b2,head\n" + TOP + "D2 [m],b2,head\n" + format_rows("{1}e-3,{2},{3}", CLEAN[12:]),
    "changed row of units": HEADER + "mm,mm,m\n" + TOP + "m,mm,m\n" + format_rows("{1}e-3,{2},{3}", CLEAN[12:]),
    "pages": "Page 1\n" + HEADER + TOP + "\nPage 2\n" + HEADER + BOTTOM,
    "titled parts": "Latin hypercube\n" + HEADER + TOP + "\nInfill\n" + HEADER + BOTTOM,
    "note among rows": HEADER + TOP + "the solver crashed, so it was restarted\n" + BOTTOM,
    "titled second table": "Head [m]\n" + HEADER + ROWS + "\nEfficiency [%]\n" + HEADER + OTHER_DESIGNS,
    "second speed": "At 2950 rpm\n" + HEADER + ROWS + "\nAt 1450 rpm\n" + HEADER + OTHER_DESIGNS,
    "untitled second table": HEADER + ROWS + "\n" + HEADER + EFFICIENCIES,
    "untitled second table of other designs": HEADER + ROWS + "\n" + HEADER + OTHER_DESIGNS,
    "second table without a header": HEADER + ROWS + "\nEfficiency\n" + EFFICIENCIES,
    "second table of another output": HEADER + ROWS + "\nD2,b2,efficiency\n" + EFFICIENCIES,
    "second table of other columns": HEADER + ROWS + "\nstep,time,residual,cfl\n1,2,3,4\n2,3,4,5\n",
    "long table above": "step,residual\n" + "1,0.5\n" * 150 + HEADER + ROWS,
    "legend": "# ,P1 - D2 [mm],P2 - b2 [mm],P3 - head [m]\nName,P1,P2,P3\n" + format_rows("DP {0}," + ROW),
    "legend in lines": "# x1 = D2\n# x2 = b2\n# y: head [m]\nx1,x2,y\n" + ROWS,
    "legend in the header": "Name,P1 - D2,P2 - b2,P3 - head\nUnits,mm,mm,m\n" + format_rows("DP {0}," + ROW),
    "changed legend": "# P1 - D2,P2 - b2,P3 - head\nP1,P2,P3\n"
    + TOP
    + "# P1 - b2,P2 - D2,P3 - head\nP1,P2,P3\n"
    + format_rows("{2},{1},{3}", CLEAN[12:]),
    "plan": "# inputs\nD2\tb2\n# outputs\nhead\n# runs\n" + format_rows("{0} DONE " + SPACED_ROW),
    "plan in comments": "# inputs: D2, b2\n# outputs: head\n" + ROWS,
    "plan with unused names": "inputs\nrpm\nD2\nb2\noutputs\nhead\npower\n" + format_rows("9 " + SPACED_ROW + " 7.5"),
    "header in two rows": "D2,b2,Results,\n,,power,head\n" + format_rows("{1},{2},7.5,{3}"),
    "commented header": "# D2 b2 head\n# mm mm m\n" + format_rows(SPACED_ROW),
    "spaced units": "D2 [mm]  b2 [mm]  head (m of water)\n" + format_rows(SPACED_ROW),
    "Tecplot": 'TITLE = "runs"\nVARIABLES = "D2" "b2" "head"\nZONE I=20\n' + format_rows(SPACED_ROW),
    "row of units": "D2,b2,Re,head\n[mm],[mm],1,[m]\n" + format_rows("{1},{2},5,{3}"),
    "units in cells": "D2 [mm],b2,head\n" + format_rows("{1}e-3 m,{2} [mm],{3}m"),
    "unnamed counter": HEADER + format_rows("{0}," + ROW),
    "unnamed ids": HEADER + format_rows("run{0}," + ROW),
    "empty id heading": "," + HEADER + format_rows("{0}," + ROW),
    "id heading #": "#," + HEADER + format_rows("{0}," + ROW),
    "count lines": "20\n" + HEADER + "20,3,\n" + ROWS,
    "numbered columns": HEADER + "1,2,3\n" + ROWS,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_clean_numbers(tmp_path, layout):
    table = read_table(tmp_path, LAYOUTS[layout])
    np.testing.assert_allclose(np.c_[table.x, table.y], CLEAN, rtol=1e-14)
    assert any("another table" in note for note in table.notes) == layout.startswith(("second", "titled s", "untitled"))


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.permutations(range(3)), min_size=1, max_size=8), st.sampled_from(",;\t |"))
def test_each_row_is_read_by_the_header_above_it(tmp_path_factory, orders, delimiter):
    text = ""
    for order, rows in zip(orders, np.array_split(CLEAN, len(orders)), strict=True):
        text += delimiter.join(["D2", "b2", "head"][index] for index in order) + "\n"
        text += format_rows(delimiter.join(f"{{{index + 1}}}" for index in order), rows)
    table = read_table(tmp_path_factory.getbasetemp(), text)
    assert np.c_[table.x, table.y].tolist() == CLEAN.tolist()


def test_stacked_tables_give_each_its_own_output(tmp_path):
    table = read_table(tmp_path, LAYOUTS["second table of another output"], outputs=["head", "efficiency"])
    assert np.isfinite(table.y).sum(0).tolist() == [20, 20]
    assert table.y[:20, 0].tolist() == CLEAN[:, 2].tolist() and table.y[20:, 1].max() < 76


def test_tables_that_differ_in_an_input_are_one_table(tmp_path):
    text = "".join(
        f"Head at {rpm} rpm\nrpm,D2,b2,head\n" + format_rows(f"{rpm}," + ROW, CLEAN * [1, 1, (rpm / 2900) ** 2])
        for rpm in (2900, 1450)
    )
    assert len(read_table(tmp_path, text, inputs=["rpm", "D2", "b2"]).x) == 40


def test_units_beside_the_heading_are_kept(tmp_path):
    assert read_table(tmp_path, LAYOUTS["row of units"]).units == {"D2": "mm", "b2": "mm", "head": "m"}


@pytest.mark.parametrize("sentinel", ["1e20", "9999", "-999", "-9999.0", "1.7976931348623157e308", "3.4028235E+38"])
def test_a_sentinel_is_a_failed_run_that_a_note_names(tmp_path, sentinel):
    table = read_table(tmp_path, HEADER + TOP + f"240,12,{sentinel}\n" + BOTTOM)
    assert np.c_[table.x, table.y].tolist() == CLEAN.tolist()
    assert table.notes == [f"{table.source}: left out row 14: 'head' is {float(sentinel):g}, which marks a failed run"]


def test_a_round_input_is_no_sentinel(tmp_path):
    assert len(read_table(tmp_path, HEADER + ROWS + "1e6,12,85\n-999,12,85\n").x) == 21


@pytest.mark.parametrize(
    ("heading", "cells", "expected"),
    [
        ("head", "950 1.450 25.400", [950, 1450, 25400]),
        ("head", "83% 0,845 85%", [0.83, 0.845, 0.85]),
        ("head [%]", "83% 84,5 85%", [83, 84.5, 85]),
        ("head", "83% 84,5 85%", r"runs.csv:3: head '84,5' has no % sign, but '83%'"),
        ("head", "1% 1,5 2%", "has no % sign"),
        ("head", "950 1.453 2.901", r"runs.csv:3: head '1.453' may mark decimals or thousands \(1.453 or 1453\)"),
        ("head", "80m 81 82m", "runs.csv:3: head '81' has no unit"),
        ("head [m]", "80 8bar 82", "runs.csv:3: .* 'bar', which does not convert to m"),
    ],
)
def test_a_column_is_read_consistently_or_refused(tmp_path, heading, cells, expected):
    text = f"D2;b2;{heading}\n" + "".join(f"230;12;{cell}\n" for cell in cells.split())
    if isinstance(expected, str):
        with pytest.raises(MfoptError, match=expected):
            read_table(tmp_path, text)
    else:
        assert read_table(tmp_path, text).y.ravel().tolist() == expected


def test_a_workbook_with_a_missing_percent_sign_is_refused(tmp_path):
    book = openpyxl.Workbook()
    for row in (["D2", "efficiency"], [230, 0.831], [240, 0.845]):
        book.active.append(row)
    book.active["B2"].number_format = "0.0%"
    book.save(path := tmp_path / "book.xlsx")
    assert table_in(read_sheets(path), ["D2"], ["efficiency"], None).y.ravel().tolist() == [0.831, 0.845]
    book.active["B3"] = 84.5
    book.save(path)
    with pytest.raises(MfoptError, match="has no % sign"):
        table_in(read_sheets(path), ["D2"], ["efficiency"], None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("D2 b2\nhead\n" + format_rows("7.5 " + SPACED_ROW), "spread over lines 1, 2; one header row"),
        ("blade count D2 b2 head\n" + format_rows("7 " + SPACED_ROW), "5 names over 4 values"),
        ("run,D2,b2,head\n" + format_rows("{0}," + ROW + ",5"), "5 values under 4 names"),
        ("D2,b2,head [m]\n" + TOP + "D2,b2,head [bar]\n" + BOTTOM, "runs.csv:15: .* does not convert to m"),
        ("# P1 - D2,P2 - width,P3 - head\nP1,P2,P3\n" + ROWS, "no column 'b2'; it has P1, P2, P3, D2, width, head"),
    ],
)
def test_a_header_that_cannot_be_aligned_gets_a_message(tmp_path, text, message):
    with pytest.raises(MfoptError, match=message):
        read_table(tmp_path, text)
