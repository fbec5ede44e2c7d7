# A variable compressor stator. It turns on a spindle in its front part, so its rear half is clear of both walls.
# The rotor ahead leaves more swirl and less pressure near the walls. Lengths in metres, angles in degrees.
name: compressor_stator

machine:
  kind: compressor
  blades: 46
  rpm: 0
  hub: [[-0.045, 0.185], [0.06, 0.191]]
  casing: [[-0.045, 0.245], [0.06, 0.242]]
  blade:
    inlet_angle: [45, 41, 43]
    exit_angle: [2, 3, 2]
    chord: 0.045
    thickness: [0.0027, 0.0036]
    thickness_position: 0.45
    leading_edge_radius: 0.0003
    trailing_edge_radius: 0.00025
    position: 0.43
    hub_gap: {height: 0.0005, start: 0.5}
    tip_gap: {height: 0.0005, start: 0.5}

operating_points:
  design:
    inlet:
      total_pressure: {0: 155000, 0.08: 160000, 0.9: 160000, 1: 153000}
      total_temperature: 335
      swirl: {0: 43, 0.2: 40, 0.5: 38, 0.8: 38, 1: 42}
    throttle: 19.2

variables:
  inlet_angle: {range: 4, points: 3}
  exit_angle: {range: 3, points: 3}
  stagger: {range: 2, points: 3}
  lean: {range: 0.002, points: 3}
  thickness_position: {range: 0.1}

objective: {minimize: loss}

constraints:
  mass_flow: {within: 0.5%}
  exit_angle: {within: 0.5}

fidelities:  # the coarse one is chosen by how well it ranks designs, and its cost is measured
  coarse: {cells: [32, 10, 8], cost: 0.2}
  fine: {cells: [96, 32, 24], cost: 1}

budget: 40
