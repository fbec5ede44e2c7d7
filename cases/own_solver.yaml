# A subsonic compressor rotor, judged by a solver that is not mfopt's: see docs/own-solver.md.
# own_solver/company_code.py stands in for it. Lengths in metres, angles in degrees.
name: own_solver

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
  embedded: {cells: [44, 14, 10], cost: 0.2}
  company:
    cells: [64, 20, 16]  # the grid that mfopt writes for it
    cost: 1
    solver:  # paths are relative to this file; the command runs in each job's folder
      command: [<<python>>, company_code.py, deck.ini]
      files: [own_solver/company_code.py]  # copied there
      templates: [own_solver/deck.ini]  # copied there with each <<placeholder>> filled in
      quantities: summary.txt
      names: {efficiency: eta_tt, mass_flow: mdot, pressure_ratio: PR}
      field: {file: flow.vts, density: Density, pressure: Pressure, velocity: Velocity}  # optional: teaches the proxy

budget: 10  # in runs of the company's code
seed: 0
