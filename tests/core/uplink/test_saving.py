"""State is restored by name, and a policy of one's own cannot make it unreadable."""

import sys

import numpy as np
import pytest
from numpy.lib.recfunctions import drop_fields

import hetric
from hetric import Disposition, InvalidArgument, SlotReport, UeReports, UplinkConfig
from hetric.core.uplink.scheduler import UplinkScheduler
from support.calls import outcome

UES = UeReports([1, 2], [40_000, 9000], [18, 6])


def driven(policy=None, slots=40):
    cell = UplinkScheduler(UplinkConfig(), 0, policy)
    for slot in range(slots):
        cell.feedback(outcome(slot, cell.schedule(SlotReport(slot, UES))))
    return cell


def restored(arrays, policy=None):
    cell = driven(policy, 0)
    cell.restore(arrays)
    return cell


def test_what_an_older_state_lacks_takes_its_default():
    saved = driven().save()
    older = saved | {
        "members": drop_fields(saved["members"], "mean_snr_db"),
        "counts": saved["counts"][["slots", "clock"]],
    }
    del older["policy.coefficients"]
    again = restored(older).save()
    assert again["members"]["mean_snr_db"].tolist() == [10, 10]
    assert again["members"]["last_snr_db"].tolist() == [18, 6]
    assert again["counts"][["slots", "updates"]].item() == (40, 0)
    assert (again["policy.coefficients"] == driven(slots=0).policy.coefficients).all()
    assert (again["policy.matrices"] == saved["policy.matrices"]).all()


@pytest.mark.parametrize(
    ("name", "array", "message"),
    [
        ("later", np.zeros(1), "not expected"),
        ("policy.targets", np.zeros((1, 3)), "type and shape"),
        ("policy.congestion", np.array([np.nan]), "not finite"),
        ("members", np.zeros(2), "members"),
    ],
)
def test_a_state_that_the_kernels_cannot_use_is_refused(name, array, message):
    with pytest.raises(InvalidArgument, match=message):
        restored(driven().save() | {name: array})


class Wild(hetric.UplinkPolicy):
    def __init__(self, config, seed):
        super().__init__(config, seed)
        self.best, self.seen, self.table = np.full(2, -np.inf), np.zeros(0), np.ones(2, [("old", "f8")])

    def decide(self, slot):
        self.best[0], self.seen, self.late = np.nan, np.append(self.seen, 1), np.eye(2)[:, 0]
        self.table["old"] += 1


class Upgraded(Wild):
    def __init__(self, config, seed):
        super().__init__(config, seed)
        self.table, self.added = np.full(2, 7, [("new", "i8"), ("old", "f8")]), np.array([5])


def test_a_users_arrays_come_back_whatever_they_hold():
    policy = restored(driven(Wild, 3).save(), Upgraded).policy
    np.testing.assert_array_equal(policy.best, [np.nan, -np.inf])
    assert (policy.seen.tolist(), policy.late.tolist(), policy.added.tolist()) == ([1, 1, 1], [1, 0], [5])
    assert policy.table.tolist() == [(7, 4), (7, 4)]


def test_an_array_of_objects_is_refused_when_it_is_saved():
    cell = driven(Wild, 1)
    cell.policy.models = np.array([object()])
    with pytest.raises(InvalidArgument, match=r"policy\.models"):
        cell.save()


def test_a_restart_between_a_slot_and_its_feedback_loses_no_sample():
    cell = driven()
    feedback = outcome(40, cell.schedule(SlotReport(40, UES)))
    cell = restored(cell.save())
    assert cell.feedback(feedback) is Disposition.ACCEPTED
    cell.schedule(SlotReport(41, UES))
    assert cell.updates == 41


@pytest.mark.parametrize(("names", "kept"), [("ab", True), ("ax", True), ("ba", False), ("bx", False)])
def test_learning_is_kept_when_a_cell_is_renamed_but_not_when_it_moves(names, kept):
    old, new = (UplinkConfig(cells=[{"name": name} for name in each]) for each in ("ab", names))
    assert UplinkScheduler.keeps_learning(old, new) is kept


def test_memory_is_given_back_when_ues_leave():
    cell, charged = driven(slots=0), []
    cell.admit = charged.append
    for slot, count in enumerate((1000, 0)):
        cell.schedule(SlotReport(slot, UeReports(range(count), [5000] * count)))
    assert charged[1] == UplinkScheduler.memory_bytes(cell.config, 0) < charged[0] / 100


@pytest.mark.parametrize(("cells", "each", "tier"), [(100, 20, "macro"), (256, 16, "pico"), (1, 300, "pico")])
def test_olius_is_charged_about_what_it_holds(cells, each, tier):
    others = [{"name": str(number)} for number in range(1, cells)]
    config, count = UplinkConfig(policy="olius", cells=[{"name": "0", "tier": tier}, *others]), cells * each
    cell = UplinkScheduler(config, 0)
    cell.schedule(SlotReport(0, UeReports(range(count), [0] * count, cell=np.arange(count) // each)))
    held = sum(array.nbytes for array in cell.save().values())
    assert held <= UplinkScheduler.memory_bytes(config, count) < 1.5 * held


def test_a_policy_that_exits_is_a_fault_like_any_other():
    class Quitter(hetric.UplinkPolicy):
        def decide(self, slot):
            sys.exit("model file not found")

    cell = driven(Quitter, 0)
    assert cell.schedule(SlotReport(0, UES)).ue_id.tolist() == [1]
    assert cell.stats().policy_faults_total == 1
    assert "model file not found" in cell.last_fault
