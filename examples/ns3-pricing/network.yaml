name: ns3-pricing
pricing:
  prices: [0.35, 0.45, 0.55, 0.65, 0.75, 0.85, 0.95]
  fractions: [0.05, 0.15, 0.25, 0.35, 0.45, 0.55, 0.65, 0.75, 0.85, 0.95]
  stations: [{name: cell-1}, {name: cell-2}, {name: cell-3}]
