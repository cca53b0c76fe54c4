"""Links that play frames to a bridge with no socket, and links that run an emulated gNB in step with it."""

from hetric.bridges.config import EdgericConfig, SrsranConfig
from hetric.bridges.edgeric.bridge import EdgericBridge
from hetric.bridges.srsran.bridge import SrsranBridge
from hetric.core.uplink.reports import Grants

FULL_UE = {"channel": {"kind": "fixed", "gain_db": 60}, "traffic": {"packets_per_slot": 10}}
"""Like the real gNB's test UEs: a full buffer and a perfect channel."""


def srsran_config(first=(68, 70), second=(69, 71), **settings):
    slices = [
        {"name": name, "sd": sd, "ues": ues, "resting": {"min": 0, "max": 100}}
        for name, sd, ues in (("a", 1, first), ("b", 2, second))
    ]
    return SrsranConfig.model_validate({"report_period_ms": 20, "slices": slices, **settings})


class Script:
    """Plays `frames`, then stops the bridge. None is a wait, an exception is raised, and a function is called."""

    def __init__(self, frames):
        self.frames = iter(frames)
        self.sent, self.sent_after = [], []
        self.played = self.opened = 0
        self.waiting = False

    def receive(self, timeout_s=None):
        try:
            frame = next(self.frames)
        except StopIteration:
            self.bridge.stopping = True
            return None
        self.played += 1
        if isinstance(frame, Exception):
            raise frame
        return frame() if callable(frame) else frame

    def send(self, data):
        self.sent.append(data)
        self.sent_after.append(self.played)

    def pending(self):
        return self.waiting

    def advice(self):
        return ""

    def open(self):
        self.opened += 1

    reconnect = open

    def close(self):
        pass


def scripted_edgeric(frames, steer=True, **settings):
    link = Script(frames)
    link.bridge = EdgericBridge(EdgericConfig(**settings), link, steer=steer)
    return link.bridge, link


def scripted_srsran(frames, restore=False, config=None):
    link = Script(frames)
    link.bridge = SrsranBridge(config or srsran_config(), link, restore=restore)
    return link.bridge, link


def always(blocks):
    """A stand-in for the controller that grants these blocks to these RNTIs in every slot."""
    return lambda report: Grants(list(blocks), list(blocks.values()))


def drive(bridge, decide):
    """Run a bridge to its end, and return the reports that it made."""
    reports = []
    while (report := bridge.observe()) is not None:
        reports.append(report)
        bridge.apply(decide(report))
    bridge.close()
    return reports
