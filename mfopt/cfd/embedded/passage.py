"""One passage's flow in the solver's arrays: set it, march it and read it back in SI units."""

from dataclasses import replace
from threading import Thread

import numpy as np

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.embedded import layout, machine_code
from mfopt.cfd.embedded.layout import EQUATIONS, FLUX_SLOTS, GHOSTS, Block, Flow, Member, Physics, zeros
from mfopt.cfd.embedded.meshing import build_mesh, build_rings, view
from mfopt.cfd.embedded.scales import Scales
from mfopt.cfd.embedded.schedule import BRISK, MEASURE, PREPARE, SETTLE, STEER, Pace, w_cycle
from mfopt.cfd.grid import Grid, cartesian
from mfopt.cfd.start import compute_strips, estimate_liquid_flow
from mfopt.flow.field import FlowField, Plane, to_cartesian
from mfopt.flow.integrals import Stream, integrate

LIQUID_OUTLET = 1.6  # its scaled pressure, which keeps that of the whole passage near 1 or above


class Passage:
    """Starts from `state`, as `mfopt.cfd.start` gives it."""

    def __init__(self, grid: Grid, conditions: Conditions, state: np.ndarray, threads: int = 1) -> None:
        self.grid, self.conditions = grid, conditions
        self.scales = scales = Scales.of(grid, conditions)
        self.inflow, self.pressure_derivative = conditions.target, 0.0
        """The mass flow [kg/s] that a liquid's inlet sets, and the lossless derivative of the back pressure by it."""
        if conditions.row.is_liquid_row:
            self.inflow, self.pressure_derivative = estimate_liquid_flow(compute_strips(grid), conditions)
        self.mesh, self._inlets = build_mesh(grid, replace(conditions, target=self.inflow), scales)
        self.block = Block(*map(int, self.mesh.blocks[0]))
        viscosity = conditions.viscosity / (scales.density * scales.velocity * scales.length)
        self.liquid = conditions.row.density is not None
        constants = conditions.row.gamma, conditions.row.omega * scales.time, viscosity, self.liquid
        self.physics = Physics(*np.array(constants, "f4"))
        self.flow = self._allocate()
        self._ends = [self._end_geometry(end) for end in (0, -1)]
        pressure = np.average(state[-1, ..., 1], weights=np.linalg.norm(self._ends[1][2], axis=-1)) / scales.pressure
        shift = LIQUID_OUTLET - pressure if self.liquid else 0
        self._load(state / scales.state + [0, shift, 0, 0, 0])

        arrivals = np.zeros(1, np.int64)
        scratch = (FLUX_SLOTS, EQUATIONS, self.block.plane + 48)
        self._team = [Member(rank, threads, arrivals, zeros(*scratch)) for rank in range(threads)]
        self.flow.valve[:] = pressure + shift, 0, conditions.target / scales.pressure
        self.pace = BRISK
        self._perform([(SETTLE, 0), *3 * [(PREPARE, 0)], (MEASURE, 0)])
        self.throttle = conditions.target if conditions.control == "throttle" else None
        """[kg/s]. For a given mass flow it starts at about the right opening, and the caller moves it."""
        if conditions.control == "mass_flow" and not self.liquid:
            with np.errstate(all="ignore"):
                start = integrate(*self.planes(), conditions.row)
            self.throttle = float(
                conditions.target * start["throttle"] / start["mass_flow"] / (1 + start["mass_imbalance"])
            )

    def _allocate(self) -> Flow:
        size = self.mesh.cells.shape[-1]

        flow = Flow(
            primitive=zeros(layout.PRIMITIVES, size),
            conserved=zeros(3, EQUATIONS, size),
            residual=zeros(EQUATIONS, size),
            damping=zeros(EQUATIONS, size),
            forcing=zeros(EQUATIONS, size),
            coefficients=zeros(layout.COEFFICIENTS, size),
            eddy=zeros(size),
            drag=zeros(len(self.mesh.wall_cells)),
            outlet=zeros(self.mesh.rings.shape[-1]),
            valve=zeros(3),
        )
        # Kernels run over ghosts that nothing sets, so those hold a gas at rest.
        flow.primitive[[layout.DENSITY, layout.PRESSURE]] = flow.conserved[:, [layout.DENSITY, layout.ENERGY]] = 1
        return flow

    def _load(self, state: np.ndarray) -> None:
        density, pressure, axial, radial, tangential = np.moveaxis(state, -1, 0)
        swirl = tangential / view(self.mesh.cells[layout.INVERSE_RADIUS], self.block)
        kinetic = (axial**2 + radial**2 + tangential**2) / 2
        energy = pressure / (self.physics.gamma - 1) + density * (kinetic - self.physics.omega * swirl)
        if self.liquid:
            density, energy = pressure, 0 * energy
        self._conserved()[...] = density, density * axial, density * radial, density * swirl, energy

    def _end_geometry(self, end: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Cylindrical and Cartesian centres, and Cartesian areas, of the inlet's (0) or outlet's (-1) faces."""
        plane = Grid(self.grid.nodes[[end]], self.grid.solid)
        centres, areas = plane.face_centres(0)[0], plane.face_areas(0)[0]
        return centres, cartesian(centres), to_cartesian(areas[..., 0], areas[..., 1], 0.0, centres[..., 2])

    def _perform(self, actions: list[tuple[int, int]]) -> None:
        shared = self.mesh, self.flow, self.physics, np.array(actions, np.int64), Pace(*np.array(self.pace, "f4"))
        own, *others = ((*shared, member) for member in self._team)
        machine_code.load(own)
        threads = [Thread(target=machine_code.march, args=(arguments,)) for arguments in others]
        for thread in threads:
            thread.start()
        machine_code.march(own)
        for thread in threads:
            thread.join()

    def _scaled_throttle(self, throttle: float) -> float:
        """As the kernel measures it, from the outlet alone."""
        scales, row = self.scales, self.conditions.row
        inlet = Stream.through(self.planes()[0], row)
        temperature = inlet.mean(inlet.total_temperature) / scales.temperature
        pressure = inlet.mean(inlet.total_pressure) / scales.pressure
        return float(throttle / (scales.mass_flow * row.blades) * temperature**0.5 / pressure)

    def set_inflow(self, mass_flow: float) -> None:
        """Change a liquid's `inflow` to `mass_flow` [kg/s]."""
        self.inflow = mass_flow
        self.mesh.rings[...] = build_rings(self._inlets, replace(self.conditions, target=mass_flow), self.scales)
        self._perform([(SETTLE, 0)])

    def advance(self, cycles: int) -> None:
        """March, steering the outlet towards `throttle` or else the back pressure. A liquid's inlet sets its flow."""
        if self.throttle:
            self.flow.valve[layout.THROTTLE] = self._scaled_throttle(self.throttle)
        steering = [] if self.liquid else [(STEER, 0)]
        self._perform([*w_cycle(len(self.mesh.blocks)), *steering] * cycles + [(MEASURE, 0)])

    def unknowns(self) -> np.ndarray:
        """The conserved variables and then the outlet pressure, as one vector."""
        return np.append(self._conserved().transpose(0, 2, 3, 1), self.flow.valve[layout.LEVEL])

    def restore(self, unknowns: np.ndarray) -> None:
        """Go on from such a vector."""
        conserved = self._conserved().transpose(0, 2, 3, 1)
        conserved[...], self.flow.valve[layout.LEVEL] = unknowns[:-1].reshape(conserved.shape), unknowns[-1]
        self._perform([(SETTLE, 0)])

    def _conserved(self) -> np.ndarray:
        return view(self.flow.conserved[layout.NOW], self.block)

    def residual(self) -> float:
        """After `advance`: the root mean square of each cell's net mass outflow, over what its waves could carry."""
        step = view(self.flow.coefficients[layout.STEP], self.block) / self.pace.courant
        return float(np.sqrt(np.mean((view(self.flow.residual[layout.DENSITY], self.block) * step) ** 2)))

    def reversed_share(self) -> float:
        """The share of the volume whose meridional velocity points upstream."""
        velocity = view(self.flow.primitive[layout.AXIAL : layout.RADIAL + 1], self.block)
        area = view(self.mesh.faces[layout.STREAMWISE, layout.AREA_X : layout.AREA_R + 1], self.block)
        volumes = view(self.mesh.cells[layout.VOLUME], self.block)
        return float(volumes[velocity[0] * area[0] < -velocity[1] * area[1]].sum() / volumes.sum())

    def _state(self, primitive: np.ndarray, centres: np.ndarray) -> np.ndarray:
        density, axial, radial, swirl, _, pressure = primitive
        velocity = to_cartesian(axial, radial, swirl * self.scales.length / centres[..., 1], centres[..., 2])
        return np.concatenate([np.stack([density, pressure], -1), velocity], -1) * self.scales.state

    def _compute_pressure_offset(self, inlet: Plane) -> float:
        """Return what gives a liquid's `inlet` the case's total pressure [Pa]. The march has an arbitrary zero."""
        stream = Stream.through(inlet, self.conditions.row)
        expected = np.mean(self.conditions.total_pressure)
        if self.conditions.row.is_liquid_row:
            expected = stream.mean(self.mesh.rings[layout.TOTAL_PRESSURE, : self.block.nj, None]) * self.scales.pressure
        return float(expected - stream.mean(stream.total_pressure))

    def planes(self) -> tuple[Plane, Plane]:
        """The inlet and the outlet, with the states that the solver's own fluxes use."""
        inlet, outlet = self._read_planes()
        if self.conditions.row.is_liquid_row:
            offset = self._compute_pressure_offset(inlet)
            for plane in (inlet, outlet):
                plane.state[..., 1] += offset
        return inlet, outlet

    def _read_planes(self) -> tuple[Plane, Plane]:
        primitive = view(self.flow.primitive, self.block, ghosts=GHOSTS)[:, 1:-1, GHOSTS:-GHOSTS, GHOSTS:-GHOSTS]
        inlet, outlet = (
            Plane(points, areas, self._state(pair.mean(axis=1, dtype=float), centres))
            for pair, (centres, points, areas) in zip((primitive[:, :2], primitive[:, -2:]), self._ends, strict=True)
        )
        return inlet, outlet

    def field(self) -> FlowField:
        """The flow at the cell centres."""
        centres, (inlet, outlet) = self.grid.centres(), self._read_planes()
        state = self._state(view(self.flow.primitive, self.block), centres)
        if self.liquid:
            shift = np.float64(self._compute_pressure_offset(inlet))
            for each in (state, inlet.state, outlet.state):
                each[..., 1] += shift
        return FlowField(cartesian(centres), state, inlet, outlet)
