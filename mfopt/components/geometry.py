"""Thickness, section area and root stress as a `mfopt.components.measures.Measure`."""

from collections.abc import Iterable, Mapping

import numpy as np
import torch
from torch import Tensor

from mfopt.components.measures import Values
from mfopt.geometry.blade import Offsets, offsets_of
from mfopt.geometry.settings import MEASURE_UNITS, SECTION_SPANS, VARIABLE_UNITS, Machine
from mfopt.geometry.structure import Structure


class GeometryMeasure:
    """`names` are `place:measure`. At `blade`, a section's measure has an entry for each section. `omega` [rad/s]."""

    screens = True

    def __init__(self, machine: Machine, sizes: Mapping[str, int], names: Iterable[str], omega: float) -> None:
        self._structure, self._density, self._omega = Structure(machine), machine.blade.density, omega
        self._wanted = {name: name.split(":") for name in names}
        self.inputs = {name: (np.zeros(size), VARIABLE_UNITS[name]) for name, size in sizes.items()}
        self.outputs: dict[str, tuple[str | None, int]] = {
            name: (MEASURE_UNITS[self._wanted[name][1]], len(value)) for name, value in self._measure({}).items()
        }

    def _along_span(self, quantity: str, offsets: Offsets) -> Tensor:
        if quantity == "root_stress":
            assert self._density is not None
            return self._structure.root_stress(offsets, self._density, self._omega)[..., None]
        return getattr(self._structure, quantity)(offsets)

    def _measure(self, offsets: Offsets) -> dict[str, Tensor]:
        whole = {quantity: self._along_span(quantity, offsets) for quantity in {q for _, q in self._wanted.values()}}
        found = {}
        for name, (place, quantity) in self._wanted.items():
            found[name] = whole[quantity]
            if place in SECTION_SPANS:  # The sections are symmetric about mid-span.
                found[name] = found[name][..., [round(SECTION_SPANS[place] * (len(self._structure.spans) - 1))]]
        return found

    def _offsets(self, inputs: Values) -> dict[str, Tensor]:
        return offsets_of({name: inputs[name] for name in self.inputs if name in inputs})

    def values(self, inputs: Values) -> dict[str, np.ndarray]:
        return {name: value.numpy() for name, value in self._measure(self._offsets(inputs)).items()}

    batch = values

    def partials(self, inputs: Values) -> dict[tuple[str, str], np.ndarray]:
        jacobians = torch.func.jacfwd(self._measure)(self._offsets(inputs))
        return {(of, by): each.numpy() for of, row in jacobians.items() for by, each in row.items()}
