name: pricing-wifi
description: Ten random stations beside a Wi-Fi network that raises the noise by 10 dB a third of the time.
slots: 2000
pricing: {}
radio:
  random_stations: 10
  wifi: [{noise_rise_db: 10, burst_slots: 8}]
