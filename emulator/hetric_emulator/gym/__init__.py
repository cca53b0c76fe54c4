"""The uplink emulator as Gymnasium environments. Importing this registers `hetric/Uplink-v0` and `hetric/Cell-v0`."""

import gymnasium

from hetric_emulator.gym.sharing import CellEnv
from hetric_emulator.gym.whole_band import UplinkEnv

__all__ = ["CellEnv", "UplinkEnv"]

gymnasium.register("hetric/Uplink-v0", entry_point=f"{__name__}:UplinkEnv")
gymnasium.register("hetric/Cell-v0", entry_point=f"{__name__}:CellEnv")
