# A transonic compressor rotor as it leaves the drawing board: a free vortex for 22.5 kg/s and a pressure ratio of 1.4,
# with circular-arc camber, 3 degrees of incidence and Carter's deviation. Lengths in metres, angles in degrees.
name: quickstart

machine:
  kind: compressor
  blades: 30
  rpm: 12500
  hub: [[-0.06, 0.15], [-0.03, 0.1515], [0.03, 0.163], [0.08, 0.165]]  # [x, r], from inlet to outlet
  casing: [[-0.06, 0.25], [-0.03, 0.2495], [0.03, 0.2455], [0.08, 0.245]]
  blade:  # lists run from hub to casing
    inlet_angle: [-46, -53.5, -59]
    exit_angle: [-12, -37.5, -51.5]
    chord: 0.06
    thickness: [0.0048, 0.0024]
    thickness_position: 0.5
    leading_edge_radius: [0.0004, 0.00025]
    trailing_edge_radius: 0.0003
    position: 0.43
    tip_gap: 0.0005

operating_points:
  design: {throttle: 16.9}  # kg/s, corrected to the exit: every design meets the same downstream throttle

variables:  # offsets from the blade above, at `points` spans
  inlet_angle: {range: 5, points: 3}
  exit_angle: {range: 5, points: 3}
  stagger: {range: 3, points: 2}

objective: {maximize: efficiency}

constraints:  # percentages are changes from the baseline
  mass_flow: {within: 1%}
  pressure_ratio: {min: -0.5%}

fidelities:  # cells streamwise, spanwise and pitchwise
  coarse: {cells: [44, 14, 10]}
  fine: {cells: [88, 28, 20]}

budget: 24  # in fine runs
seed: 0
