# A subsonic compressor rotor. The embedded solver explores, and SU2 decides. Lengths in metres, angles in degrees.
# SU2_CFD must be on PATH: see docs/su2.md. The grids are small, so that the study runs on a laptop.
name: su2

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

operating_points:
  design: {throttle: 11.2}  # kg/s, corrected to the exit

variables:  # offsets from the blade above, at `points` spans
  inlet_angle: {range: 4, points: 2}
  exit_angle: {range: 4, points: 2}

objective: {maximize: efficiency}

constraints:  # percentages are changes from the baseline
  mass_flow: {within: 1%}
  pressure_ratio: {min: -0.2%}

fidelities:
  embedded: {cells: [44, 14, 10], cost: 0.05}
  su2:
    cells: [32, 10, 6]  # mfopt splits the cells on the walls into layers; a real study needs several times as many
    cost: 1
    solver: {kind: su2, y_plus: 4, tolerance: 0.0005}

budget: 5  # in SU2 runs
seed: 0
