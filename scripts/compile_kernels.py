"""Fill numba's cache, in three processes at once."""

from concurrent.futures import ProcessPoolExecutor

from hetric.core.network import WARM_UPS


def compile_emulator() -> None:
    from hetric.core.uplink.reports import Grants
    from hetric_emulator.cells.run import radio_for
    from hetric_emulator.runs import run_scenario
    from hetric_emulator.scenarios import load_scenario

    for name in ("faulty-cell", "slow-cell", "quiet"):
        radio = radio_for(load_scenario(name).override(slots=20))
        while radio.observe():
            radio.apply(Grants())
        radio.result()
    run_scenario(load_scenario("quiet").override(policy="stock", slots=20))


if __name__ == "__main__":
    with ProcessPoolExecutor(3) as pool:
        for job in [pool.submit(part) for part in (*WARM_UPS, compile_emulator)]:
            job.result()
