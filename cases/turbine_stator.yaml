# A subsonic low-pressure turbine vane with large fillets, behind a rotor that leaves some swirl.
# Lengths in metres, angles in degrees.
name: turbine_stator

machine:
  kind: turbine
  blades: 44
  rpm: 0
  hub: [[-0.04, 0.2], [0.055, 0.198]]
  casing: [[-0.04, 0.265], [0.055, 0.272]]
  blade:
    inlet_angle: [-15, -10]
    exit_angle: [65, 60]
    stagger: [37, 35]
    chord: [0.045, 0.051]
    thickness: 0.006
    thickness_position: 0.3
    leading_edge_radius: 0.0015
    trailing_edge_radius: 0.0004
    position: 0.43
    hub_fillet: 0.003
    tip_fillet: 0.003

operating_points:
  design:
    inlet:
      total_pressure: {0: 195000, 0.1: 200000, 0.9: 200000, 1: 195000}
      total_temperature: 900
      swirl: [-15, -10]
    back_pressure: 145000

fluid: {cp: 1150, gamma: 1.333, viscosity: 3.9e-5}

variables:
  inlet_angle: {range: 6, points: 4}
  exit_angle: {range: 2, points: 4}
  stagger: {range: 3, points: 4}
  lean: {range: 0.002, points: 3}
  thickness_position: {range: 0.05, points: 2}

objective: {minimize: loss}

constraints:
  mass_flow: {within: 0.5%}
  exit_angle: {within: 0.5}

fidelities:  # the coarse one is chosen by how well it ranks designs, and its cost is measured
  coarse: {cells: [32, 10, 8], cost: 0.2}
  fine: {cells: [96, 32, 24], cost: 1}

budget: 40
