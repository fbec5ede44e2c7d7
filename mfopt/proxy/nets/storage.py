"""A model as a folder: its tensors, and a JSON file that is written last and holds their hash. Reading runs no code."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from mfopt.errors import MfoptError
from mfopt.files import atomically, write_text

TENSORS, DESCRIPTION = "weights.safetensors", "proxy.json"
KINDS = {
    "passage": "a proxy for a blade passage",
    "cloud": "a proxy in x, y and z",
    "field": "one compressed field",
}


def encode_description(description: Mapping, directory: Path) -> str:
    """Return `description` as JSON, unless it holds NaN or infinity."""
    try:
        return json.dumps(description, allow_nan=False)
    except ValueError:
        raise MfoptError(f"the model's errors or ranges are not finite, so {directory} is left unchanged") from None


def write_model(
    folder: Path,
    kind: str,
    format: int,
    description: Mapping,
    tensors: Mapping[str, Tensor],
    stale_files: Sequence[str] = (),
) -> None:
    """`description` is anything that JSON holds. A model with a non-finite number changes nothing in `folder`.

    `stale_files` are the names of files that describe the model being replaced, and are deleted first.
    """
    if invalid_names := [name for name, tensor in tensors.items() if not tensor.isfinite().all()]:
        raise MfoptError(f"the model's tensor {invalid_names[0]} is not finite, so {folder} is left unchanged")
    data = safetensors.torch.save({name: tensor.cpu().contiguous().clone() for name, tensor in tensors.items()})
    heading = {"kind": kind, "format": format, "sha256": hashlib.sha256(data).hexdigest()}
    encoded_description = encode_description(heading | dict(description), folder)
    folder.mkdir(parents=True, exist_ok=True)
    with atomically(folder / TENSORS) as scratch:
        scratch.write_bytes(data)
        for name in stale_files:
            (folder / name).unlink(missing_ok=True)
    write_text(folder / DESCRIPTION, encoded_description)


@contextmanager
def _description(folder: Path) -> Iterator[dict[str, Any]]:
    try:
        yield {"kind": "passage"} | json.loads((folder / DESCRIPTION).read_text(encoding="utf-8"))
    except (OSError, ValueError, LookupError, TypeError, RuntimeError, safetensors.SafetensorError) as error:
        raise MfoptError(f"{folder} holds no usable proxy: {' '.join(str(error).split())[:300]}") from None


def kind_of(folder: Path) -> str:
    """Which of the KINDS is saved there."""
    with _description(folder) as description:
        if description["kind"] not in KINDS:
            raise ValueError(f"its kind is {description['kind']}, which this mfopt does not know")
        return description["kind"]


def prepare_folder(folder: Path, kind: str) -> None:
    """Make a model's folder before training starts, so that a bad place costs no time and no other kind is lost."""
    folder.mkdir(parents=True, exist_ok=True)
    if (folder / DESCRIPTION).exists() and (found := kind_of(folder)) != kind:
        raise MfoptError(f"{folder} holds {KINDS[found]}, which would be lost; write to another folder")


@contextmanager
def read_model(folder: Path, kind: str, format: int) -> Iterator[tuple[dict[str, Any], dict[str, Tensor]]]:
    """The description and the tensors. A fault in them, or in the block that builds on them, becomes one message."""
    if (found := kind_of(folder)) != kind:
        raise MfoptError(f"{folder} holds {KINDS[found]}, not {KINDS[kind]}")
    with _description(folder) as description:
        if description["format"] != format:
            raise ValueError(f"its format is {description['format']}, and this mfopt reads {format}")
        data = (folder / TENSORS).read_bytes()
        if hashlib.sha256(data).hexdigest() != description["sha256"]:
            raise ValueError(f"{TENSORS} is not the file that {DESCRIPTION} describes")
        yield description, safetensors.torch.load(data)


def part(tensors: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    """Those whose names start with `prefix`, without it."""
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
