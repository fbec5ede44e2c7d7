# A subsonic compressor rotor that trades efficiency against the mass of its blades. Their number may change too.
# Limits on stall, stress, thickness and vibration keep it usable. Lengths in metres, angles in degrees.
name: tradeoff

machine:
  kind: compressor
  blades: 36
  rpm: 8000
  hub: [[-0.05, 0.19], [0.07, 0.19]]  # [x, r], from inlet to outlet
  casing: [[-0.05, 0.25], [0.07, 0.25]]
  blade:  # lists run from hub to casing
    inlet_angle: [-47, -54]
    exit_angle: [-25, -42]
    chord: 0.05
    thickness: [0.0035, 0.0025]
    leading_edge_radius: 0.0003
    trailing_edge_radius: 0.0003
    position: 0.42
    tip_gap: 0.0005
    density: 4430  # titanium, kg/m3

operating_points:
  design: {throttle: 11.2}
  near_stall: {throttle: 9.5, weight: 0}  # it only carries a constraint

variables:  # offsets from the blade above
  blades: {range: 4}
  inlet_angle: {range: 3}
  exit_angle: {range: 3}
  thickness: {range: 0.0008, points: 2}

components:  # OpenMDAO components of your own: see docs/own-code.md
  beam:
    file: tradeoff/beam.py
    name: Beam
    options: {baseline: [0.0035, 0.0025], chord: 0.05, height: 0.06}

objectives:
  - maximize: efficiency
  - minimize: beam:mass

constraints:  # percentages are changes from the baseline
  mass_flow@design: {within: 1%}
  pressure_ratio@near_stall: {min: -0.2%}
  max_thickness: {min: 0.002}  # this and the next two are checked before any CFD
  root_stress: {max: +5%}
  beam:frequency: {min: -10%}

fidelities:  # small, so that it runs on a laptop
  coarse: {cells: [32, 10, 8], cost: 0.4}
  fine: {cells: [44, 14, 10], cost: 1}

budget: 16
stop: {hours: 0.5}
