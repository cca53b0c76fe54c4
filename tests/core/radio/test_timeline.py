import pytest

from hetric.core.radio.timeline import Timeline


@pytest.mark.parametrize(("pattern", "special"), [("U", 0), ("DDDSU", 0), ("DDDSU", 0.25), ("UDDSUUDD", 0.5)])
def test_turns_count_the_uplink_slots(pattern, special):
    timeline, letters = Timeline(pattern, special), pattern * 5
    uplink = [slot for slot, letter in enumerate(letters) if letter == "U" or (letter == "S" and special)]
    for slot in range(4 * len(pattern)):
        assert timeline.turn(slot) == sum(each <= slot for each in uplink) - 1
        assert timeline.share(slot) == {"U": 1, "S": special, "D": 0}[letters[slot]]
        assert slot + timeline.phases["wait"][slot % len(pattern)] == min(each for each in uplink if each >= slot)
