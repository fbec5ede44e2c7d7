# NASA Rotor 37, a transonic compressor rotor with tip clearance, near peak efficiency. The parameters are a fit to
# NASA's test-case coordinates, within 0.31% of chord; the inlet profile follows NASA's survey. The channel runs
# between the two survey stations. Lengths in metres, angles in degrees.
name: rotor37

machine:
  kind: compressor
  blades: 36
  rpm: 17188.7
  hub: [[-0.0419, 0.17526], [-0.025, 0.17539], [-0.012, 0.176], [-0.003, 0.17733], [0.007, 0.17949], [0.02, 0.18297],
        [0.032, 0.18553], [0.044, 0.18749], [0.056, 0.18925], [0.072, 0.19127], [0.09, 0.19296], [0.1067, 0.19384]]
  casing: [[-0.0419, 0.25664], [-0.025, 0.25639], [-0.012, 0.2556], [-0.003, 0.2544], [0.007, 0.25217], [0.02, 0.24858],
           [0.032, 0.24521], [0.044, 0.24279], [0.056, 0.24181], [0.072, 0.24099], [0.09, 0.23979], [0.1067, 0.23845]]
  blade:
    inlet_angle: [-50.87, -52.27, -54.63, -57.25, -61.13]
    exit_angle: [-15.68, -27.92, -36.31, -42.3, -46.44]
    stagger: [-39.02, -44.67, -50.06, -54.46, -59.04]
    chord: [0.05638, 0.0559, 0.05581, 0.05595, 0.05627]
    camber_shape: [-0.0027, -0.0003, -0.0005, 0.005, 0.0129]
    thickness: [0.00457, 0.00378, 0.00303, 0.0024, 0.0018]
    thickness_position: [0.536, 0.54, 0.568, 0.581, 0.612]
    leading_edge_radius: [0.00023, 0.00019, 0.00016, 0.00012]
    trailing_edge_radius: [0.00021, 0.00018, 0.00014, 0.00012]
    lean: [0.00356, 0.00219, 0.00173, 0.00104, 0.00058]
    sweep: [0.00071, 0.00035, -0.00004, -0.00034, -0.00053]
    position: 0.423
    tip_gap: 0.000356

operating_points:
  design:
    inlet:
      total_pressure: {0: 95600, 0.05: 99950, 0.1: 101740, 0.15: 101870, 0.85: 101600, 0.9: 100900, 0.94: 98900,
                       0.97: 95600, 1: 92300}
    throttle: 10.75

variables:
  inlet_angle: {range: 2, points: 3}
  exit_angle: {range: 3, points: 3}
  stagger: {range: 2, points: 3}
  lean: {range: 0.002, points: 3}
  thickness_position: {range: 0.08}

objective: {maximize: efficiency}

constraints:
  mass_flow: {within: 0.5%}
  pressure_ratio: {min: 0%}

fidelities:  # the coarse one is chosen by how well it ranks designs, and its cost is measured
  coarse: {cells: [32, 10, 8], setting: 0.985, cost: 0.1}
  fine: {cells: [96, 32, 24], cost: 1}

budget: 60
