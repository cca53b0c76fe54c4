"""Emulated base stations for the uplink loop."""
