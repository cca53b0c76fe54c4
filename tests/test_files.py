import json
import re
from typing import Annotated, Literal

import pytest
import yaml
from google.protobuf import json_format, struct_pb2
from hypothesis import given
from hypothesis import strategies as st

from hetric import files
from hetric.core.config import NetworkConfig, NetworkFile
from hetric.core.errors import InvalidArgument
from hetric.core.schema import AsWritten, Model, parse

PLAIN = """\
name: lab
uplink:
  slot_ms: 0.5
  buffer_bytes: 1000000
  power_levels_dbm: [12, 15, 18]
  cells:
    - {name: macro, tier: macro}
    - {name: pico-1, backhaul_mbps: 80}
pricing:
  policy: hql
  prices: [0.2, 0.4]
"""


@pytest.fixture
def load(tmp_path):
    def load(text, name="net.yaml"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return files.load_model(tmp_path / name, NetworkFile)

    return load


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + PLAIN,
        PLAIN.encode("utf-16"),
        PLAIN.replace("\n", "\r\n\r\n"),
        f"---\n{PLAIN}---\n",
        PLAIN.replace("1000000", "1e6"),
        PLAIN.replace("1000000", "1_000_000"),
        PLAIN.replace("1000000", "1000000.0"),
        PLAIN.replace("0.5", "0,5"),
        PLAIN.replace("0.5", "'0.5'"),
        PLAIN.replace("[12, 15, 18]", "[12,15,18]"),
        PLAIN.replace("[12, 15, 18]", "[012, 15, 18]"),
        PLAIN.replace("[0.2, 0.4]", "\n    - 0,2\n    - 0,4"),
        PLAIN.replace("uplink:", "Uplink:").replace("slot_ms", "SLOT-MS"),
        PLAIN.replace("tier: macro", "Tier: Macro").replace("hql", "HQL"),
        PLAIN.replace("{name: macro,", "&first {name: macro,").replace(
            "{name: pico-1,", "{<<: *first, tier: pico, name: pico-1,"
        ),
        json.dumps(yaml.safe_load(PLAIN), separators=(",", ":")),
    ],
)
def test_other_spellings_give_the_same_network(load, text):
    assert load(text) == NetworkFile.model_validate(yaml.safe_load(PLAIN))


@pytest.mark.parametrize("name", ["no", "007", "1.10", "1e6", "2024-01-02", "12:30", "True", "Lab"])
def test_a_name_stays_as_written(load, name):
    assert load(f"name: {name}").name == name


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("slot_ms", "slot_sm", "line 3: uplink.slot_sm: unknown key; did you mean 'slot_ms'?"),
        ("slot_ms", "slot_s", "did you mean 'slot_ms'?"),
        ("backhaul_mbps", "backhaul", "line 8: uplink.cells[1].backhaul: unknown key; did you mean 'backhaul_mbps'?"),
        ("name: lab", "nmae: lab", "line 1: nmae: unknown key; did you mean 'name'?"),
        ("name: pico-1, ", "", "line 8: uplink.cells[1].name: is required"),
        ("0.5", "true", "line 3: uplink.slot_ms: should be a number, got true"),
        ("0.5", "yes", "line 3: uplink.slot_ms: should be a number, got 'yes'"),
        ("0.5", "1:30", "line 3: uplink.slot_ms: should be a number, got '1:30'"),
        ("0.5", ".nan", "line 3: uplink.slot_ms: should be a finite number"),
        ("0.5", "-1", "line 3: uplink.slot_ms: should be at least 0.01, got -1"),
        ("0.5", "", "line 3: uplink.slot_ms: should be a number, got nothing"),
        ("1000000", "1.5", "line 4: uplink.buffer_bytes: should be a whole number, got 1.5"),
        ("1000000", "250.000", "line 4: uplink.buffer_bytes: 250.000 is ambiguous"),
        ("1000000", "250,000", "line 4: uplink.buffer_bytes: 250,000 is ambiguous"),
        ("[0.2, 0.4]", "[0,2, 0,4]", "line 11: a comma inside brackets separates entries, so 0,2 is not one number"),
        ("[0.2, 0.4]", "[0,2,0,4]", "write 0.2 for a decimal comma"),
        ("[0.2, 0.4]", "[0,1]", "put a space after the comma"),
        ("[0.2, 0.4]", "[0,2; 0,4]", "write 0.2"),
        ("[12, 15, 18]", "[12,5, 15, 18]", "write 12.5"),
        ("[12, 15, 18]", "[12,5,\n    15,7]", "write 12.5"),
        ("[12, 15, 18]", "[12,5]", "write 12.5"),
        ("80}", "80,5}", "line 8: a comma inside brackets"),
        ("80}", "1,000}", "1000 for thousands"),
        ("tier: macro", "tier: micro", "line 7: uplink.cells[0].tier: should be 'macro' or 'pico', got 'micro'"),
        ("name: pico-1", "name: macro", "line 6: uplink.cells: two cells are named 'macro'"),
        ("  buffer_bytes", "  slot_ms", "line 4: the key 'slot_ms' is repeated; it is also on line 3"),
        ("  buffer_bytes", "  Slot_ms", "uplink.slot_ms: the key is given twice"),
        ("  slot_ms", "\tslot_ms", "indent with spaces, not tabs"),
        ("name: lab", "name:\xa0lab", "the file has no-break spaces"),
        ("18]", "18", "starts on line 5"),
        ("name: lab", "Our lab\nname: lab", "if the first line is a title, start it with #"),
        ("pricing:", "---\npricing:", "line 10: a second YAML document"),
        (
            "0.5",
            "!!python/object/apply:os.getcwd []",
            "could not determine a constructor for the tag",
        ),
        ("0.5", "*nowhere", "line 3: not valid YAML"),
    ],
)
def test_a_mistake_gets_one_line_that_says_where(load, old, new, message):
    with pytest.raises(InvalidArgument, match=re.escape(message)) as refusal:
        load(PLAIN.replace(old, new))
    assert "net.yaml, line" in str(refusal.value)
    assert "\n" not in str(refusal.value)


def doubling(step):
    return "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {step.replace('@', f'*a{n}')}\n" for n in range(25))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param("", "the file is empty", id="empty"),
        pytest.param("- a", "key: value", id="list"),
        pytest.param("name: caf\xe9\n".encode("cp1252"), "line 1: not UTF-8 text", id="cp1252"),
        pytest.param("a: " + "[" * 100_000, "line 1: .*nest", id="deep"),
        pytest.param("a: &a [*a]", "nested deeper than the limit", id="cycle"),
        pytest.param("a: &a {<<: *a}", "nested deeper than the limit", id="merge cycle"),
        pytest.param(doubling("[@, @]"), "with aliases expanded", id="aliases"),
        pytest.param("#" * (files.MAX_FILE_BYTES + 1), "larger than the limit of 4 MiB", id="large"),
    ],
)
def test_limits(load, text, message):
    with pytest.raises(InvalidArgument, match=message):
        load(text)


def test_a_file_that_cannot_be_read_is_named(tmp_path):
    for path in (tmp_path / "absent.yaml", tmp_path):
        with pytest.raises(InvalidArgument, match=re.escape(f"{path}: cannot read it")):
            files.load_model(path, NetworkFile)


def through_struct(config):
    return json_format.MessageToDict(json_format.ParseDict(config, struct_pb2.Struct()))


def test_whole_numbers_survive_a_struct():
    config = parse(NetworkConfig, through_struct({"seed": 7, "uplink": {"options": {"Depth": 3, "rate": 0.5}}}))
    assert (config.seed, config.uplink.options) == (7, {"Depth": 3, "rate": 0.5})
    assert type(config.uplink.options["Depth"]) is int


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"seed": True}, "seed: should be a number, got true"),
        ({"uplink": {"resource_blocks": 0}}, "uplink.resource_blocks: should be at least 1, got 0"),
        ({"uplink": {"cells": "a"}}, "uplink.cells: should be a list, got 'a'"),
        ({"uplink": []}, "uplink: should be a mapping of keys to values, got a list"),
        ({"uplink": {"cells": [{"name": 5}]}}, "uplink.cells[0].name: should be text, got 5"),
        ({"upl\nink": {}}, "'upl\\nink': unknown key; did you mean 'uplink'?"),
    ],
)
def test_a_struct_gets_the_same_messages(config, message):
    with pytest.raises(InvalidArgument) as refusal:
        parse(NetworkConfig, through_struct(config))
    assert str(refusal.value) == message


KEYS = st.sampled_from(["uplink", "pricing", "cells", "name", "seed", "options", "prices", "policy", "x"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
)


@given(VALUES)
def test_any_data_is_accepted_or_refused_in_one_line(data):
    try:
        assert isinstance(parse(NetworkConfig, data), NetworkConfig)
    except InvalidArgument as refusal:
        assert len(str(refusal).splitlines()) == 1


class Lease(Model):
    kind: Literal["lease"] = "lease"
    codes: tuple[Annotated[int, AsWritten(lambda text: int(text, 16))], ...] = ()


class Sale(Model):
    kind: Literal["sale"] = "sale"
    khz: Literal[15, 30] = 15


class Deals(Model):
    deals: tuple[Lease | Sale, ...]


def deals(tmp_path, text):
    (tmp_path / "deals.yaml").write_text(text)
    return files.load_model(tmp_path / "deals.yaml", Deals).deals


def test_a_field_can_take_the_text_as_written(tmp_path):
    assert deals(tmp_path, "deals: [{codes: [0x4601, 000010, 1e3, '1f']}]")[0].codes == (0x4601, 16, 0x1E3, 31)


def test_a_union_is_told_apart_by_its_tag_or_its_keys(tmp_path):
    assert deals(tmp_path, "deals: [{Kind: SALE}, {khz: '30'}, {}]") == (Sale(), Sale(khz=30), Lease())
    with pytest.raises(InvalidArgument, match=r"line 4: deals\[1\]\.khz: should be 15 or 30, got 60"):
        deals(tmp_path, "deals:\n- {}\n- kind: sale\n  khz: 60")
    with pytest.raises(InvalidArgument, match=r"line 2: deals\[0\]\.kind: 'sael' is unknown; did you mean 'sale'"):
        deals(tmp_path, "deals:\n- kind: sael")


def test_a_policys_options_keep_their_types(load):
    options = load("name: a\nuplink: {options: {a: 3, b: 0.5, c: True, d: no, e: '3', f: nan}}").uplink.options
    assert json.dumps(options) == '{"a": 3, "b": 0.5, "c": true, "d": "no", "e": "3", "f": "nan"}'
