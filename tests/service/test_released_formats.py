"""State that a release saved opens whole. Each file is an export after 40 slots of `train`, with a pinned price."""

import lzma
from pathlib import Path

import numpy as np
import pytest

import hetric
from hetric.core import snapshot
from hetric.core.uplink.saving import _UNNAMED_COUNTS
from support.calls import train

SAVED = sorted(Path(__file__).with_name("saved").glob("*.xz"))


def test_every_format_has_a_file():
    assert {int(path.name.split("-")[0]) for path in SAVED} == set(range(1, snapshot.FORMAT_VERSION + 1))


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_it_opens_whole_and_goes_on_learning(path):
    data, controller = lzma.decompress(path.read_bytes()), hetric.Controller()
    info = controller.import_network(data)
    assert (info.uplink.slots, info.pricing.slots, info.price.value) == (40, 40, 0.35)
    opened = snapshot.decode(controller.export_network("lab")).learned
    for loop, state in snapshot.decode(data).learned.items():
        for key, array in state.arrays.items():
            kept = opened[loop].arrays[key]
            if (loop, key) == ("uplink", "counts") and not array.dtype.names:
                assert list(kept[list(_UNNAMED_COUNTS)].item()) == array.tolist()
            else:
                for column in array.dtype.names or [...]:
                    np.testing.assert_array_equal(kept[column], array[column], f"{loop}.{key}")
    train(controller, "lab", range(40, 50))
    after = controller.get("lab")
    assert after.learner_updates > info.learner_updates
    assert after.uplink.policy_faults == 0
