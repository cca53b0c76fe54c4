"""Fill numba's cache, in two processes at once."""

from concurrent.futures import ProcessPoolExecutor


def compile_controller() -> None:
    from hetric import warm_up

    warm_up()


def compile_emulator() -> None:
    from hetric.core.uplink.reports import Grants
    from hetric_emulator.cells.paper.radio import EmulatedRadio
    from hetric_emulator.scenarios import load_scenario

    for name in ("faulty-cell", "slow-cell"):
        radio = EmulatedRadio(load_scenario(name).override(slots=20))
        while radio.observe():
            radio.apply(Grants())


if __name__ == "__main__":
    with ProcessPoolExecutor(2) as pool:
        for job in [pool.submit(compile_controller), pool.submit(compile_emulator)]:
            job.result()
