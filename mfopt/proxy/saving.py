"""A proxy as a folder: its samples, what it learned from them, and its error bars."""

from collections.abc import Sequence
from pathlib import Path

from mfopt.cfd.conditions import Conditions
from mfopt.geometry.settings import Machine
from mfopt.proxy.calibration import Calibration
from mfopt.proxy.kernel import Kernels
from mfopt.proxy.nets.storage import part, read_model, write_model
from mfopt.proxy.proxy import Proxy
from mfopt.proxy.sample import Sample
from mfopt.proxy.training import Learned, Stage

KIND, FORMAT = "passage", 2
_MAPS = ("centre", "axes", "point_centre", "point_axes", "lowest_level", "modes")
_ARRAYS = ("shape", "packed", "extremes", "planes", "shortfall")


def save(proxy: Proxy, folder: Path, stale_files: Sequence[str] = ()) -> None:
    """Write a trained proxy. `stale_files` are as in `write_model`."""
    learned = proxy.hypernet.learned
    groups = {"learned": {name: getattr(learned, name) for name in _MAPS}}
    groups["calibration"] = proxy.calibration._asdict() if proxy.calibration else {}
    for index, stage in enumerate(learned.stages):
        groups |= {f"stages.{index}.{name}": each._asdict() for name, each in stage._asdict().items() if each}
    for index, sample in enumerate(proxy.samples):
        groups[f"samples.{index}"] = {name: getattr(sample, name) for name in _ARRAYS}
    description = {
        "machine": proxy.machine.model_dump(mode="json", exclude_defaults=True),
        "seed": proxy.seed,
        "fidelities": proxy.fidelities,
        "layout": learned.layout,
        "stages": len(learned.stages),
        "runs": learned.runs,
        "samples": [[each.name, each.level, each.conditions.as_dict()] for each in proxy.samples],
    }
    tensors = {f"{group}.{name}": tensor for group, named in groups.items() for name, tensor in named.items()}
    write_model(Path(folder), KIND, FORMAT, description, tensors, stale_files)


def load(folder: Path) -> Proxy:
    """Read what `save` wrote."""
    with read_model(Path(folder), KIND, FORMAT) as (description, tensors):
        proxy = Proxy(Machine.model_validate(description["machine"]), description["seed"])
        proxy.fidelities = {int(level): name for level, name in description["fidelities"].items()}
        for index, (name, level, conditions) in enumerate(description["samples"]):
            arrays = (tensors[f"samples.{index}.{each}"] for each in _ARRAYS)
            proxy.samples.append(Sample(name, level, Conditions.from_dict(conditions), *arrays))
        stages = []
        for index in range(description["stages"]):
            field, planes = (part(tensors, f"stages.{index}.{name}.") for name in Stage._fields)
            stages.append(Stage(Kernels(**field), Kernels(**planes) if planes else None))
        along, span = description["layout"]
        maps = part(tensors, "learned.")
        proxy.learned = Learned(**maps, layout=(along, span), stages=tuple(stages), runs=description["runs"])
        if calibration := part(tensors, "calibration."):
            proxy.calibration = Calibration(**calibration)
    return proxy
