import pytest

from support.emulator_command import emulator, run_json

POLICY = """
from hetric import UplinkPolicy

class Favourite(UplinkPolicy):
    def decide(self, slot):
        if {row} in slot.backlogged(0):
            slot.grant({row})
"""
SCENARIO = "slots: 200\nuplink: {policy: mine.py, max_wait_slots: 1000}\nues: [{count: 2}]"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "mine.py").write_text(POLICY.format(row=1))
    (tmp_path / "s.yaml").write_text(SCENARIO)
    return tmp_path


def served(result):
    return [ue["ue"] for ue in result["ues"] if ue["throughput_mbps"]]


def test_a_file_is_found_beside_its_scenario_and_read_again_once_edited(folder):
    result = run_json("run", folder / "s.yaml")
    assert (result["policy"], served(result)) == ("mine.py", [2])
    (folder / "mine.py").write_text(POLICY.format(row=0))
    assert served(run_json("run", folder / "s.yaml")) == [1]


def test_a_policy_that_raises_fails_the_gate_and_shows_in_a_comparison(folder, monkeypatch):
    monkeypatch.chdir(folder)
    (folder / "Bad.py").write_text(POLICY.format(row="1 / 0"))
    outcome = emulator("gate", "light", "--slots", 50, "--policy", "Bad.py", "--max-drop-rate", 1)
    assert outcome.code == 1
    assert "policy_faults: 50 is over the limit of 0" in outcome.out
    assert "division by zero" in outcome.out
    outcome = emulator("compare", "s.yaml", "--policy", "Bad.py,mine.py:Favourite", "--seeds", 1, "--jobs", 1)
    assert "policy faults" in outcome.out


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (None, "cannot read it"),
        ("x = 1", "defines no subclass"),
        ("\nimport absent_module", "line 2: the policy does not load: ModuleNotFoundError"),
        (POLICY + "class Other(Favourite): pass", "name one, as in p.py:Favourite"),
    ],
)
def test_a_file_that_holds_no_one_policy_is_refused(tmp_path, source, cause):
    if source:
        (tmp_path / "p.py").write_text(source)
    outcome = emulator("compare", "light", "--policy", tmp_path / "p.py")
    assert (outcome.code, cause in outcome.err) == (2, True), outcome.err


def test_options_may_be_lists_and_tables(folder):
    (folder / "mine.py").write_text(POLICY.format(row='self.config.options["Rows"]["best"][1]'))
    (folder / "s.yaml").write_text(SCENARIO.replace("1000}", "1000, options: {Rows: {best: [a, 0]}}}"))
    assert served(run_json("run", folder / "s.yaml")) == [1]
    assert served(run_json("run", folder / "s.yaml", "--set", "options.Rows.best=[0.5, 1]")) == [2]
    for value, cause in (("[.nan]", "finite numbers"), ("[" * 9 + "1" + "]" * 9, "nested deeper")):
        assert cause in emulator("run", folder / "s.yaml", "--set", f"options.x={value}").err
