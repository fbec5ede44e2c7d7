"""Parts of the report on their own, for a notebook. Each takes a study's folder or a recorder file."""

from pathlib import Path

from matplotlib.figure import Figure

from mfopt.report.answer import answer
from mfopt.report.blocks import Missing, render
from mfopt.report.characteristics import draw_characteristics
from mfopt.report.progress import draw_history
from mfopt.report.sources import read_source


def answer_html(path: Path | str) -> str:
    """The gain, the constraints, the cost and the closing check's verdict, with their styles."""
    return str(render("fragment.html", content=answer(read_source(Path(path)))))


def history_figure(path: Path | str) -> Figure | None:
    """The best result against cost, or None before there is a result."""
    try:
        return draw_history(read_source(Path(path)))
    except Missing:
        return None


def draw_study_characteristics(path: Path | str) -> Figure | None:
    """Return the closing check's sweep of both designs, or None if there is none."""
    study = read_source(Path(path)).study
    return draw_characteristics(study) if study else None
