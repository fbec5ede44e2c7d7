"""An OpenMDAO component whose flow is a formula."""

import openmdao.api as om


class Meanline(om.ExplicitComponent):
    """A fidelity in other units than mfopt's."""

    def setup(self):
        self.add_input("exit_angle", units="rad")
        self.add_input("throttle", units="g/s")
        self.add_output("efficiency")
        self.add_output("mass_flow", units="g/s")

    def compute(self, inputs, outputs):
        outputs["efficiency"] = 0.8 + inputs["exit_angle"]
        outputs["mass_flow"] = 2 * inputs["throttle"]
