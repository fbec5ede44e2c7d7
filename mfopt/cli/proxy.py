"""The `proxy` verbs. Heavy imports wait until a verb runs."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mfopt.cli.cases import opened
from mfopt.cli.display import err, out, print_json, table
from mfopt.cli.options import AsJson, FidelityName, Overrides
from mfopt.errors import MfoptError
from mfopt.flow.quantities import label

if TYPE_CHECKING:
    from mfopt.simulations.settings import Reading
    from mfopt.study.case import Case

app = typer.Typer(help="Learn flow fields from simulations, and predict them.", no_args_is_help=True)


class Recipe(StrEnum):
    default = "default"
    paper = "paper"


def _argument(metavar: str, text: str) -> Any:
    return typer.Argument(metavar=metavar, help=text, show_default=False)


def _option(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, show_default=False)


RecipeName = Annotated[Recipe, typer.Option(help="mfopt's own, or the paper's as published.")]
Seconds = Annotated[float | None, _option("--seconds", "N", "Fit the training to this time, once the files are read.")]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1, help="Seeds the split and the training.")]
Arrays = Annotated[str, _option("--arrays", "A,B", "The arrays to learn. With a case: density,pressure,velocity.")]
Sources = Annotated[list[Path], _argument("SOURCE...", "Studies, or folders of surfaces and fields.")]
ModelFolder = Annotated[Path, _argument("PROXY", "A folder that `proxy train` wrote, or a study.")]
CaseOption = Annotated[Path | None, _option("--case", "CASE", "Gives the channel, blade count and operating points.")]
Fields = Annotated[str | None, _option("--fields", "PATTERN", "Such as '*/flow.cgns'; * names the simulation.")]
Surfaces = Annotated[str | None, _option("--surfaces", "PATTERN", "Such as 'blade_*.stl'.")]
Read = Annotated[list[str] | None, _option("--read", "KEY=VALUE", "With a case: scale=0.001, axis=z and so on.")]
MeshOut = Annotated[Path, typer.Option("--out", metavar="FILE", help="A .vtu, .vts or .vtk file for ParaView.")]


def _names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(",") if name.strip())


@contextmanager
def _checked(option: str, pairs: list[str] | None) -> Iterator[dict[str, str]]:
    """KEY=VALUE pairs. Settings that refuse them give one message."""
    from pydantic import ValidationError

    if wrong := [pair for pair in pairs or () if "=" not in pair]:
        raise MfoptError(f"{option} {wrong[0]}: write KEY=VALUE")
    try:
        yield dict(pair.split("=", 1) for pair in pairs or ())
    except ValidationError as error:
        raise MfoptError(f"{option} {error.errors()[0]['loc'][-1]}: {error.errors()[0]['msg']}") from None


def _reading(read: list[str] | None, fields: str | None, surfaces: str | None, arrays: str) -> "Reading":
    from mfopt.simulations.settings import Reading

    with _checked("--read", read) as keys:
        file = keys | {"file": "field"} | ({"velocity": _names(keys["velocity"])} if "velocity" in keys else {})
        return Reading.model_validate({"fields": fields, "surfaces": surfaces, "arrays": _names(arrays), "file": file})


@contextmanager
def _case(path: Path | None, overrides: list[str] | None) -> Iterator["Case | None"]:
    if overrides and not path:
        raise MfoptError("--set changes a case, and needs --case")
    with opened(path, overrides) if path else nullcontext() as case:
        yield case


def _figure(value: float | None, style: str = ".3g") -> str:
    return "" if value is None else format(value, style)


@app.command()
def fit(
    path: Annotated[Path, _argument("FIELD", "A mesh file, a table of points, or a job's field.npz.")],
    recipe: RecipeName = Recipe.default,
    seconds: Seconds = None,
    arrays: Annotated[str, _option("--arrays", "A,B", "By default rho,p,V, or else all of real numbers.")] = "",
    q_file: Annotated[Path | None, _option("--q", "FILE", "The solution, if FIELD is a PLOT3D grid.")] = None,
    share: Annotated[float, typer.Option(help="The share of all points to train on, such as 0.01.")] = 0.8,
    seed: Seed = 0,
    folder: Annotated[Path | None, _option("--out", "DIR", "Keep the fit, as a compressed field.")] = None,
    as_json: AsJson = False,
) -> None:
    """Fit the backbone alone to one field, and test it on a random 20% of the points."""
    from mfopt.proxy.nets.storage import prepare_folder
    from mfopt.simulations.compression import fit_file
    from mfopt.simulations.meshes import column_names

    if folder:
        prepare_folder(folder, "field")
    done = fit_file(path, recipe.value, seconds, _names(arrays), q_file, share, seed)
    if folder:
        done.field.save(folder)
    errors = dict(zip(column_names(done.field.arrays), done.test_errors.tolist(), strict=True))
    if as_json:
        keys = "test_mae", "train_mae", "train_points", "test_points", "steps", "seconds"
        rest = {"test_errors": errors, "recipe": recipe.value, "bytes": done.field.size}
        print_json({key: getattr(done, key) for key in keys} | rest)
        return
    rows = table("scaled to [-1, 1]", "test MAE")
    for name, error in (*errors.items(), ("all", done.test_mae)):
        rows.add_row(name, f"{error:.2e}")
    out.print(rows, "")
    out.print(f"Trained on {done.train_points:,} points in {done.seconds:.1f} s, to an MAE of {done.train_mae:.2e}.")
    out.print(f"The model takes {done.field.size / 1e3:,.0f} kB" + (f", in {folder}." if folder else "."))


@app.command()
def expand(
    folder: Annotated[Path, _argument("DIR", "A folder that `proxy fit --out` wrote.")],
    mesh: Annotated[Path, _argument("MESH", "The field's own mesh, or any other of its domain.")],
    path: MeshOut,
    as_json: AsJson = False,
) -> None:
    """Write a compressed field back out on a mesh."""
    from mfopt.simulations import compression

    compression.expand(folder, mesh, path)
    if as_json:
        print_json({"files": [str(path)]})
    else:
        out.print(f"Wrote {path}.")


@app.command()
def train(
    sources: Sources,
    folder: Annotated[Path, _option("--out", "DIR", "Where to keep the proxy.")],
    case_file: CaseOption = None,
    recipe: RecipeName = Recipe.default,
    seconds: Seconds = None,
    fields: Fields = None,
    surfaces: Surfaces = None,
    arrays: Arrays = "",
    read: Read = None,
    dropout: Annotated[float, typer.Option(min=0, max=0.9, help="Of the paper's hyper-net.")] = 0.1,
    seed: Seed = 0,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Train a proxy on a set of simulations."""
    reading = _reading(read, fields, surfaces, arrays)
    with _case(case_file, overrides) as case:
        from mfopt.simulations import training

        model = training.train(sources, folder, case, reading, recipe.value, seconds, dropout, seed)
    count, error = len(model.proxy.trained_on), getattr(model.proxy, "validation_mae", None)
    if as_json:
        kind = {"kind": model.kind, "recipe": recipe.value}
        print_json(kind | {"simulations": count, "validation_mae": error, "folder": str(folder)})
        return
    out.print(f"Trained on {count} simulations, and wrote {folder}.")
    if error is not None:
        out.print(f"The field MAE is {error:.2e} on the blades that were held out to set the error bars.")


@app.command()
def predict(
    folder: ModelFolder,
    surface: Annotated[Path | None, _argument("SURFACE", "The blade; by default the case's baseline.")] = None,
    path: MeshOut = Path("prediction.vtu"),
    mesh: Annotated[Path | None, _option("--mesh", "FILE", "Where to predict; by default on the case's grid.")] = None,
    cells: Annotated[bool, typer.Option("--cells", help="At the mesh's cell centres, not its points.")] = False,
    case_file: CaseOption = None,
    point: Annotated[str | None, _option("--point", "NAME", "The operating point; by default the first.")] = None,
    fidelity: FidelityName = None,
    at: Annotated[list[str] | None, _option("--at", "KEY=VALUE", "Without a case: a condition's value.")] = None,
    read: Read = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Predict a blade's field and quantities, with 90% intervals."""
    from mfopt.simulations.settings import Label

    with _checked("--at", at) as conditions:
        where = Label.model_validate({"point": point, "fidelity": fidelity, "conditions": conditions})
    reading = _reading(read, None, None, "")
    with _case(case_file, overrides) as case:
        from mfopt.simulations import predicting
        from mfopt.simulations.model import Model

        found = predicting.predict(Model.load(folder, case), surface, path, mesh, where, reading, cells)
    if found.novelty > 1:
        err.print(f"warning: far from the training set (novelty {found.novelty:.3g}), so the intervals do not hold")
    if found.outside:
        err.print(f"warning: {found.outside} of {found.points} points lie outside the channel, and are NaN")
    if as_json:
        print_json(asdict(found) | {"far": found.novelty > 1, "files": [str(path)]})
        return
    if found.quantities:
        rows = table("", "value", "90% interval")
        for name, each in found.quantities.items():
            rows.add_row(label(name), f"{each.value:.6g}", f"+/- {_figure(each.error, '.2g')}")
        out.print(rows, "")
    out.print(f"Wrote {path}. The blade's novelty is {found.novelty:.3g}; above 1 is far from the training set.")


def _print_score(summary: dict[str, Any]) -> None:
    rows = table("", "spread", "RMSE", "r", "pure RMSE", "pure r", "covered")
    for name, each in summary["quantities"].items():
        pairs = [(_figure(of["rmse"]), _figure(of["r"], ".4f")) for of in (each, each["integrated"])]
        rows.add_row(label(name), _figure(each["spread"]), *pairs[0], *pairs[1], _figure(each["coverage"], ".0%"))
    out.print(rows, "")
    out.print(
        f"Field MAE {summary['field_mae']:.2e} on {summary['scored']} simulations, scaled by the extremes of "
        f"the {summary['scaled_by']} fields. The 90% intervals cover {summary['field_coverage']:.0%} of the values."
    )
    if far := [each["name"] for each in summary["simulations"] if each["novelty"] > 1]:
        out.print(f"Far from the training set: {', '.join(far)}.")


@app.command()
def score(
    folder: ModelFolder,
    sources: Sources,
    path: Annotated[Path, typer.Option("--plot", metavar="FILE", help="The correlation plots.")] = Path("score.png"),
    case_file: CaseOption = None,
    fields: Fields = None,
    surfaces: Surfaces = None,
    arrays: Arrays = "",
    read: Read = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Compare a proxy with simulations, and plot the correlations."""
    if path.suffix not in (".png", ".svg", ".pdf"):
        raise MfoptError(f"{path}: the plot's name must end in .png, .svg or .pdf")
    reading = _reading(read, fields, surfaces, arrays)
    with _case(case_file, overrides) as case:
        from mfopt.simulations import scoring
        from mfopt.simulations.model import Model

        found = scoring.score(Model.load(folder, case), sources, reading)
    path.parent.mkdir(parents=True, exist_ok=True)
    found.plot().savefig(path, dpi=120)
    summary = found.summary()
    if summary["in_sample"]:
        err.print("warning: the proxy was trained on all of these simulations, so the errors are too small")
    elif seen := len(summary["simulations"]) - summary["scored"]:
        err.print(f"The proxy was trained on {seen} of these simulations, which the figures leave out.")
    if as_json:
        print_json(summary | {"files": [str(path)]})
    else:
        _print_score(summary)
        out.print(f"Wrote {path}.")
