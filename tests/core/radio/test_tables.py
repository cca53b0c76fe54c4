import numpy as np
import pytest

from hetric.core.radio.tables import LONG_BSR_BYTES, MCS_BITS, MCS_RATE, SHORT_BSR_BYTES, transport_block_bits


@pytest.mark.parametrize(
    ("elements", "rate", "bits", "expected"),
    [
        # Test vectors of srsRAN and OCUDU.
        (138 * 6, 0.1, 2, 160),
        (138 * 11, 0.9, 4, 5504),
        (138 * 11, 0.9, 8, 11016),
        (138 * 11 * 4, 0.1, 8, 4872),
        (132 * 5, MCS_RATE[0], MCS_BITS[0], 152),
        (132 * 20, MCS_RATE[28], MCS_BITS[28], 14600),
        (132 * 106, MCS_RATE[26], MCS_BITS[26], 71688),
        # Grants of a running OpenAirInterface gNB at MCS 20, in full and in special slots.
        *((138 * blocks, MCS_RATE[20], 6, 8 * size) for blocks, size in ((5, 285), (94, 5379), (106, 6021))),
        *((30 * blocks, MCS_RATE[20], 6, 8 * size) for blocks, size in ((5, 63), (6, 76), (96, 1185), (106, 1313))),
    ],
)
def test_block_sizes_match_other_stacks(elements, rate, bits, expected):
    assert transport_block_bits(elements, float(rate), int(bits)) == expected


def test_buffer_levels_have_the_standards_shape():
    assert SHORT_BSR_BYTES.tolist() == [0, *np.ceil(np.geomspace(10, 150_000, 30).round(6))]
    assert (len(LONG_BSR_BYTES), LONG_BSR_BYTES[1], LONG_BSR_BYTES[-1]) == (254, 10, 81_338_368)
    assert LONG_BSR_BYTES[81:] / LONG_BSR_BYTES[80:-1] == pytest.approx(1.0649, abs=1e-3)
