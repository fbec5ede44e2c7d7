"""A user's own component: the row's mass, and the first bending frequency of a blade as a tapered cantilever."""

import numpy as np
import openmdao.api as om

FULLNESS = 0.72  # a section's area over chord times thickness
SPANS = (np.arange(20) + 0.5) / 20


class Beam(om.ExplicitComponent):
    """mfopt connects `thickness` and `blade_count` by their names."""

    def initialize(self):
        self.options.declare("baseline", desc="Thickness at the hub and the tip [m]")
        self.options.declare("chord", desc="[m]")
        self.options.declare("height", desc="[m]")
        self.options.declare("density", 4430.0, desc="[kg/m3]")
        self.options.declare("modulus", 114e9, desc="[Pa]")

    def setup(self):
        self.add_input("thickness", np.zeros(2), units="m", desc="Offsets from the baseline")
        self.add_input("blade_count")
        self.add_output("mass", units="kg")
        self.add_output("frequency", units="Hz")
        self.declare_partials("*", "*", method="cs")

    def compute(self, inputs, outputs):
        chord, height, density = (self.options[name] for name in ("chord", "height", "density"))
        hub, tip = inputs["thickness"] + self.options["baseline"]
        plate = FULLNESS * (hub + (tip - hub) * SPANS)
        outputs["mass"] = inputs["blade_count"] * density * chord * height * plate.mean()
        # Rayleigh's quotient for a parabolic deflection.
        stiffness = self.options["modulus"] * np.mean(plate**3) / 3
        outputs["frequency"] = np.sqrt(stiffness / (density * height**4 * np.mean(plate * SPANS**4))) / (2 * np.pi)
