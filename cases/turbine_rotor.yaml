# A shrouded, subsonic low-pressure turbine rotor with large fillets. The vane ahead leaves a free vortex.
# Lengths in metres, angles in degrees.
name: turbine_rotor

machine:
  kind: turbine
  blades: 60
  rpm: 9000
  hub: [[-0.035, 0.198], [0.05, 0.195]]
  casing: [[-0.035, 0.272], [0.05, 0.28]]
  blade:
    inlet_angle: [44, 28, 8]
    exit_angle: [-56, -58, -61]
    stagger: [-15, -24, -35]
    chord: [0.035, 0.037]
    thickness: [0.0052, 0.0035]
    thickness_position: 0.33
    leading_edge_radius: [0.0011, 0.0009]
    trailing_edge_radius: 0.00035
    position: 0.42
    hub_fillet: 0.003
    tip_fillet: 0.003

operating_points:
  design:
    inlet:
      total_pressure: {0: 192000, 0.1: 197000, 0.9: 197000, 1: 192000}
      total_temperature: 900
      swirl: [64, 60.5, 57]
    back_pressure: 118000

fluid: {cp: 1150, gamma: 1.333, viscosity: 3.7e-5}

variables:
  inlet_angle: {range: 6, points: 3}
  exit_angle: {range: 2, points: 3}
  stagger: {range: 3, points: 3}
  lean: {range: 0.0015, points: 3}
  thickness_position: {range: 0.05}

objective: {maximize: efficiency}

constraints:
  mass_flow: {within: 0.5%}
  work: {min: -0.5%}

fidelities:  # the coarse one is chosen by how well it ranks designs, and its cost is measured
  coarse: {cells: [64, 16, 16], cost: 0.3}
  fine: {cells: [96, 32, 24], cost: 1}

budget: 40
