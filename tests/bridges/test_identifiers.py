import pytest

from hetric.bridges.config import SrsranConfig
from hetric.core.errors import InvalidArgument
from hetric.files import load_model


def load_slice(tmp_path, line):
    (tmp_path / "gnb.yaml").write_text(f"slices:\n  - name: a\n    {line}\n")
    return load_model(tmp_path / "gnb.yaml", SrsranConfig).slices[0]


@pytest.mark.parametrize(
    ("text", "sd"),
    [
        ("0", 0),
        ("10", 10),
        ("66051", 0x010203),
        ("000001", 1),
        ("0x010203", 0x010203),
        ('"0XFFFFFF"', 0xFFFFFF),
        ("0000e1", 0xE1),
        ("ffffff", 0xFFFFFF),
        ("null", None),
    ],
)
def test_slice_differentiators(tmp_path, text, sd):
    assert load_slice(tmp_path, f"sd: {text}").sd == sd


def test_rntis(tmp_path):
    assert load_slice(tmp_path, "ues: [17921, 0x4602, 460a, 46e1, '68']").ues == (0x4601, 0x4602, 0x460A, 0x46E1, 68)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sd: 010203", "ambiguous.*0x010203"),
        ('sd: "112233"', "ambiguous.*0x112233.*0x01b669"),
        ("sd: 1.5", "hexadecimal"),
        ("sd: 0x1000000", "at most"),
        ("ues: [0044]", "ambiguous"),
        ("ues: [0x10000]", "at most"),
    ],
)
def test_what_is_ambiguous_or_impossible_is_refused(tmp_path, line, message):
    with pytest.raises(InvalidArgument, match=f"line 3.*{message}"):
        load_slice(tmp_path, line)
