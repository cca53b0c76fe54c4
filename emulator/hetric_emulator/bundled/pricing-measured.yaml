name: pricing-measured
description: Ten random stations that report only their rates, which fall short of Shannon's and have a ceiling.
slots: 300
pricing: {}
radio:
  random_stations: 10
  rates: {efficiency: 0.8, gap_db: 3, max_bits_per_hz: 5.5}
  reports: rates
