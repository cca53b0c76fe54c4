import pytest

import hetric
from hetric.core.uplink.policy_names import policy_names
from hetric.service.recording import read_recording
from hetric.service.replay import replay
from support.calls import CONFIG, changed, drive_pricing, drive_uplink, refused, train, ue_reports


@pytest.fixture
def recording(tmp_path):
    """Sixty slots of each loop, from a trained start, with a pin, a change and a freeze on the way."""
    with hetric.Controller(tmp_path) as controller:
        controller.configure("lab", CONFIG)
        train(controller, "lab")
    with hetric.Recorder(tmp_path / "run") as recorder, hetric.Controller(tmp_path, observer=recorder) as controller:
        uplink, pricing = controller.uplink("lab"), controller.pricing("lab")
        changes = (
            lambda: controller.set_price("lab", pin=0.3),
            lambda: controller.configure("lab", changed("uplink", power_price=5), etag=controller.get("lab").etag),
            lambda: controller.configure("lab", changed("pricing", silent_slots=5), etag=controller.get("lab").etag),
            lambda: controller.freeze("lab"),
        )
        for start, change in zip(range(40, 100, 15), changes, strict=True):
            change()
            drive_uplink(uplink, range(start, start + 15))
            drive_pricing(pricing, range(start, start + 15))
    return tmp_path / "run"


def test_a_replay_of_the_live_policy_gives_the_live_answers(recording):
    uplink, pricing = replay(recording)
    assert (uplink.calls, uplink.same_answers, pricing.calls, pricing.same_answers) == (60, 60, 60, 60)
    assert uplink.live == uplink.replayed
    assert pricing.live == {"price": pytest.approx(0.3)}
    assert b"lease-" not in recording.read_bytes()


@pytest.mark.parametrize("policy", [*policy_names()[:4], "hql", "ihql"])
def test_any_policy_can_answer_a_recording(recording, policy):
    (comparison,) = replay(recording, policy)
    assert (comparison.policy, comparison.calls) == (policy, 60)
    assert comparison.same_answers < 60


def test_a_policy_that_reads_only_the_report_answers_as_it_would_have_live(recording):
    controller = hetric.Controller()
    controller.configure("lab", changed("uplink", policy="max-rate"))
    session = controller.uplink("lab")
    carried = [int(session.schedule(ue_reports(slot)).expected_bytes.sum()) for slot in range(40, 100)]
    (comparison,) = replay(recording, "max-rate")
    assert comparison.replayed["expected_bytes"] == pytest.approx(sum(carried) / 60, rel=0.05)


def test_a_recording_cut_short_is_read_to_its_last_whole_call(recording):
    calls = list(read_recording(recording))
    recording.write_bytes(recording.read_bytes()[:-3])
    assert list(read_recording(recording)) == calls[:-1]


def test_wrong_files_and_requests_are_refused(recording, tmp_path):
    for arguments, words in [
        ((recording, "nonesuch"), "unknown policy"),
        ((recording, None, "other"), "no reports"),
        ((tmp_path / "state.sqlite",), "not a recording"),
        ((tmp_path / "missing",), "cannot read"),
    ]:
        with refused(hetric.InvalidArgument, match=words):
            replay(*arguments)
    with refused(hetric.InvalidArgument, match="exists"):
        hetric.Recorder(recording)


def test_a_recording_stops_at_its_limit_and_scheduling_goes_on(tmp_path, caplog):
    with hetric.Recorder(tmp_path / "run", limit_bytes=50_000) as recorder:
        controller = hetric.Controller(observer=recorder)
        controller.configure("lab", {"uplink": changed("uplink", policy="max-rate")["uplink"]})
        assert all(drive_uplink(controller.uplink("lab"), range(500)))
    assert (tmp_path / "run").stat().st_size == 50_000
    assert "recording stopped" in caplog.text
    (comparison,) = replay(tmp_path / "run")
    assert 0 < comparison.same_answers == comparison.calls < 500
