"""The report as one page, and where it is written."""

from datetime import datetime
from importlib.metadata import version
from pathlib import Path

from markupsafe import Markup

from mfopt.errors import MfoptError
from mfopt.files import write_text
from mfopt.report import listing, progress
from mfopt.report.answer import answer
from mfopt.report.blocks import count, guarded, render
from mfopt.report.comparison import Comparison
from mfopt.report.sources import Source, read_source
from mfopt.report.trust import trust
from mfopt.report.variables import variables
from mfopt.store.store import DATABASE_NAME
from mfopt.study.folder import RECORDER, REPORT
from mfopt.threads import one_thread

_SIGNATURE = b'<meta name="generator" content="mfopt">'


def _subject(source: Source) -> str:
    history, study = source.history, source.study
    what = "An OpenMDAO model"
    if study and (pump := study.physics.get("pump")):
        what = f"A pump stage for {3600 * pump['flow']:.4g} m³/h at {pump['rpm']:,.0f} rpm"
    elif study:
        machine = study.physics["machine"]
        what = f"A {machine['kind']} {'rotor' if machine['rpm'] else 'stator'} of {machine['blades']} blades"
        what += f" at {abs(machine['rpm']):,.0f} rpm" if machine["rpm"] else ""
        what += f" in a liquid of {study.density:.4g} kg/m³" if "density" in study.physics.get("fluid", {}) else ""
    aims = " and ".join(f"{'raise' if aim.maximize else 'lower'} {aim.label}" for aim in history.objectives)
    aims = aims.replace(" and ", ", ", max(len(history.objectives) - 2, 0))
    return f"{what}, with {count(len(history.variables), 'variable')} to {aims}." if aims else f"{what}."


def _sections(source: Source) -> dict[str, list[Markup]]:
    history, study = source.history, source.study
    sections = {"Best against cost": [guarded(progress.history_picture, source), guarded(progress.costs, source)]}
    if len(history.objectives) > 1:
        sections["Pareto front"] = [guarded(progress.pareto_front, source)]
    if study:
        sections["Baseline against best"] = Comparison(study).blocks()
        sections["How far to trust the proxy"] = trust(history, study)
    sections["Variables"] = [guarded(variables, history, study is not None)]
    return sections | {"Evaluations": [guarded(listing.failures, history), guarded(listing.evaluations, history)]}


@one_thread()
def write_page(source: Source, path: Path) -> Path:
    """It replaces an earlier report, and no other file."""
    if path.exists():
        with path.open("rb") as file:
            if _SIGNATURE not in file.read(200):
                raise MfoptError(f"{path} is not a report of mfopt's, and would be replaced. Move it, or use --out.")
    page = render(
        "report.html",
        name=source.history.name,
        subject=_subject(source),
        answer=guarded(answer, source),
        sections=_sections(source),
        made=f"Made by mfopt {version('mfopt')} on {datetime.now().astimezone():%Y-%m-%d at %H:%M %Z}.",
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    write_text(path, page.encode(errors="replace").decode())  # A file name that is no text may be in a reason.
    return path


def write_report(path: Path | str, out: Path | str | None = None) -> Path:
    """The report of a study's folder, of the driver's store, or of a recorder file. Returns where it is.

    That is `out`, or else report.html in the folder, or beside the recorder file.
    """
    path, name = Path(path), REPORT
    if path.is_file() and (path.parent / DATABASE_NAME).exists():
        if path.name in (RECORDER, DATABASE_NAME):  # The store holds all that these do, and more.
            path = path.parent
        else:
            name = f"{path.stem}.{REPORT}"
    source, place = read_source(path), Path(out or (path.parent if path.is_file() else path))
    return write_page(source, place / name if place.is_dir() else place)
