"""The set of networks: its limits, its memory, and what one network's trouble may cost the others."""

import hetric
from hetric.core import limits
from support.calls import refused


def test_the_number_of_networks_is_limited():
    controller = hetric.Controller()
    for number in range(limits.MAX_NETWORKS):
        controller.configure(str(number), {})
    with refused(hetric.LimitExceeded, match="networks"):
        controller.configure("one more", {})
