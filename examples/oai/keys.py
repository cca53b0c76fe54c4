"""5G-AKA for the test SIM in OAI's sample files: Milenage (TS 35.206) and the key hierarchy (TS 33.501, annex A)."""

import hmac
from typing import NamedTuple

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.cmac import CMAC

AMF_FIELD = b"\x80\x00"


class Sim(NamedTuple):
    key: bytes
    opc: bytes


class Keys(NamedTuple):
    token: bytes
    """AUTN, by which the network proves itself."""
    nas_integrity: bytes
    gnb: bytes


def _xor(a: bytes, b: bytes) -> bytes:
    return bytes(x ^ y for x, y in zip(a, b, strict=True))


def milenage(sim: Sim, challenge: bytes, sequence: bytes, field: bytes) -> tuple[bytes, bytes, bytes, bytes]:
    """MAC-A, CK, IK and AK."""
    encrypt = Cipher(algorithms.AES(sim.key), modes.ECB()).encryptor().update
    mixed = encrypt(_xor(challenge, sim.opc))

    def output(block: bytes, turn_bytes: int, constant: bytes) -> bytes:
        block = _xor(block, sim.opc)
        return _xor(encrypt(_xor(block[turn_bytes:] + block[:turn_bytes], constant)), sim.opc)

    return (
        output((sequence + field) * 2, 8, mixed)[:8],
        output(mixed, 4, (2).to_bytes(16)),
        output(mixed, 8, (4).to_bytes(16)),
        output(mixed, 0, (1).to_bytes(16))[:6],
    )


def _derive(key: bytes, purpose: int, *parts: bytes) -> bytes:
    return hmac.digest(key, bytes([purpose]) + b"".join(part + len(part).to_bytes(2) for part in parts), "sha256")


def agree(sim: Sim, imsi: str, challenge: bytes) -> Keys:
    """The keys of a first registration, with NIA2."""
    sequence = (1).to_bytes(6)
    network = f"5G:mnc0{imsi[3:5]}.mcc{imsi[:3]}.3gppnetwork.org".encode()
    proof, cipher_key, integrity_key, mask = milenage(sim, challenge, sequence, AMF_FIELD)
    masked = _xor(sequence, mask)
    anchor = _derive(_derive(cipher_key + integrity_key, 0x6A, network, masked), 0x6C, network)
    amf = _derive(anchor, 0x6D, imsi.encode(), b"\0\0")
    return Keys(
        token=masked + AMF_FIELD + proof,
        nas_integrity=_derive(amf, 0x69, b"\x02", b"\x02")[16:],
        gnb=_derive(amf, 0x6E, bytes(4), b"\x01"),
    )


def protect(keys: Keys, count: int, header_type: int, message: bytes) -> bytes:
    """A downlink NAS message, signed with NIA2 and not ciphered."""
    numbered = bytes([count % 256]) + message
    signature = CMAC(algorithms.AES(keys.nas_integrity))
    signature.update(count.to_bytes(4) + b"\x0c\0\0\0" + numbered)  # Bearer 1, downlink.
    return bytes([0x7E, header_type]) + signature.finalize()[:4] + numbered
