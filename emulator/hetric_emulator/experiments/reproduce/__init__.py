"""The two papers' figures, redrawn from the emulator."""
