import subprocess
import sys
from pathlib import Path

import pytest

import hetric

CHECK = """
import gc, runpy, sys, threading
runpy.run_path(sys.argv[1])
assert threading.active_count() == 1 and not gc.get_freeze_count()
assert not {"grpc", "prometheus_client"} & set(sys.modules)
"""

WARM = """
import gc, hetric, numba
from hetric.core.uplink.policy_names import policy_names
from support.calls import changed, train

def loaded():
    kernels = (each for each in gc.get_objects() if type(each) is numba.core.registry.CPUDispatcher)
    return {(each.__name__, str(signature)) for each in kernels for signature in each.signatures}

hetric.warm_up()
before, controller = loaded(), hetric.Controller()
configs = [changed("uplink", policy=policy, resource_blocks=blocks) for policy in policy_names() for blocks in (1, 50)]
for number, config in enumerate(configs + [changed("pricing", policy=policy) for policy in ("hql", "ihql")]):
    controller.configure(str(number), config)
    train(controller, str(number), range(120))
    controller.import_network(controller.export_network(str(number)), replace=True)
    train(controller, str(number), range(120, 123))
assert before and not loaded() - before, loaded() - before
"""


@pytest.mark.slow
def test_after_warm_up_no_slot_waits_for_a_kernel():
    subprocess.run([sys.executable, "-c", WARM], cwd=Path(__file__).parents[1], check=True)


def test_the_example_learns_with_no_thread_port_metric_or_file(tmp_path):
    example = Path(__file__).parents[2] / "examples/embed.py"
    assert subprocess.check_output([sys.executable, "-c", CHECK, example], cwd=tmp_path).startswith(b"199 updates")
    assert list(tmp_path.iterdir()) == []


def test_every_public_name_loads():
    assert [getattr(hetric, name).__name__ for name in hetric.__all__] == hetric.__all__
