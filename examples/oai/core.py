"""Just enough of a 5G core to attach OAI's UEs and give each a PDU session. It checks nothing that a UE says."""

import fcntl
import os
import selectors
import socket
import struct
import threading
from dataclasses import dataclass
from ipaddress import IPv4Address
from pathlib import Path
from typing import Any

from keys import Keys, Sim, agree, protect
from pycrate_asn1dir.NGAP import NGAP_IEs, NGAP_PDU_Descriptions

# These are in OAI's sample files.
CORE_ADDRESS, GNB_ADDRESS = "192.168.71.132", "192.168.71.140"
SIM = Sim(bytes.fromhex("fec86ba6eb707ed08905757b1bb44b8f"), bytes.fromhex("c42449363bbad02b66d16bc975d77cc1"))
PLMN = bytes.fromhex("02f899")

SINK_ADDRESS, TUNNEL, GTP_PORT = "10.45.0.1", "sink", 2152
SLICE = {"sST": b"\x01"}
GUAMI = {"pLMNIdentity": PLMN, "aMFRegionID": (1, 8), "aMFSetID": (1, 10), "aMFPointer": (1, 6)}
NGAP = NGAP_PDU_Descriptions.NGAP_PDU
AMF_UE_ID, RAN_UE_ID, NAS_PDU = 10, 85, 38

type Elements = dict[int, tuple[str, Any]]
"""An NGAP message's information elements, by number: the type's name and the value."""


def imsi_of(host: int) -> str:
    return f"208990100001{host:03}"


def address_of(host: int) -> str:
    return f"10.45.0.{host}"


def _listed(elements: Elements) -> dict[str, Any]:
    return {"protocolIEs": [{"id": id_, "criticality": "reject", "value": value} for id_, value in elements.items()]}


@dataclass
class Ue:
    host: int
    """The last number of its address, and of its IMSI."""
    keys: Keys
    ids: Elements
    sent: int = 0

    def protect(self, message: bytes, header_type: int = 2) -> bytes:
        self.sent += 1
        return protect(self.keys, self.sent - 1, header_type, message)


class Core:
    """Serves one gNB from a thread, until closed."""

    def __init__(self, path: Path) -> None:
        self.sessions: list[int] = []
        """The host of each PDU session set up so far."""
        self.releases = 0
        """How often the gNB has given up on a UE."""
        self._ues: dict[int, Ue] = {}
        self._tunnel_ids: dict[int, bytes] = {}
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._listener.bind(str(path))
        self._listener.listen()
        self._gtp = socket.socket(type=socket.SOCK_DGRAM)
        self._gtp.bind((CORE_ADDRESS, GTP_PORT))
        self._tunnel = os.open("/dev/net/tun", os.O_RDWR)
        fcntl.ioctl(self._tunnel, 0x400454CA, struct.pack("16sH22x", TUNNEL.encode(), 0x1001))  # TUNSETIFF, bare IP.
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._listener, selectors.EVENT_READ, self._accept)
        self._open = True
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def carry_traffic(self) -> None:
        """Joins the UEs to this host's IP stack. The rig's own packets are measured in the gNB and need no sink."""
        self._selector.register(self._gtp, selectors.EVENT_READ, self._uplink)
        self._selector.register(self._tunnel, selectors.EVENT_READ, self._downlink)

    def close(self) -> None:
        self._open = False
        self._thread.join()
        for closable in (self._selector, self._listener, self._gtp):
            closable.close()
        os.close(self._tunnel)

    def _serve(self) -> None:
        while self._open:
            for key, _ in self._selector.select(0.2):
                key.data()

    def _accept(self) -> None:
        self._gnb, _ = self._listener.accept()
        self._gnb.send(b"up")
        self._selector.register(self._gnb, selectors.EVENT_READ, self._signalling)

    def _uplink(self) -> None:
        message = self._gtp.recv(65536)
        start = 12 if message[0] & 7 else 8
        while start > 8 and message[start - 1]:
            start += 4 * message[start]
        if message[1] == 255 and message[start + 9] == socket.IPPROTO_TCP:
            os.write(self._tunnel, message[start:])

    def _downlink(self) -> None:
        packet = os.read(self._tunnel, 65536)
        if packet[0] >> 4 == 4 and (tunnel_id := self._tunnel_ids.get(packet[19])):
            flow = b"\0\0\0\x85\x01\0\x01\0"  # A PDU session container for QoS flow 1.
            header = b"\x34\xff" + (len(flow) + len(packet)).to_bytes(2) + tunnel_id
            self._gtp.sendto(header + flow + packet, (GNB_ADDRESS, GTP_PORT))

    def _send(self, code: int, name: str, elements: Elements, kind: str = "initiatingMessage") -> None:
        message = {"procedureCode": code, "criticality": "reject", "value": (name, _listed(elements))}
        self._gnb.send(NGAP.to_aper((kind, message)))

    def _send_nas(self, ue: Ue, message: bytes) -> None:
        self._send(4, "DownlinkNASTransport", ue.ids | {NAS_PDU: ("NAS-PDU", message)})

    def _signalling(self) -> None:
        if not (data := self._gnb.recv(65536)):
            self._selector.unregister(self._gnb).fileobj.close()
            return
        NGAP.from_aper(data)
        name, body = NGAP.get_val()[1]["value"]
        got = {element["id"]: element["value"][1] for element in body["protocolIEs"]}
        match name:
            case "NGSetupRequest":
                self._set_up()
            case "InitialUEMessage":
                self._challenge(got[RAN_UE_ID], got[NAS_PDU])
            case "UplinkNASTransport":
                self._answer(self._ues[got[AMF_UE_ID]], got[NAS_PDU])
            case "PDUSessionResourceSetupResponse":
                host = self._ues[got[AMF_UE_ID]].host
                _, transfer = got[75][0]["pDUSessionResourceSetupResponseTransfer"]
                _, tunnel = transfer["dLQosFlowPerTNLInformation"]["uPTransportLayerInformation"]
                self._tunnel_ids[host] = tunnel["gTP-TEID"]
                self.sessions.append(host)
            case "UEContextReleaseRequest":
                self.releases += 1
                pair = ("uE-NGAP-ID-pair", {"aMF-UE-NGAP-ID": got[AMF_UE_ID], "rAN-UE-NGAP-ID": got[RAN_UE_ID]})
                cause = ("Cause", ("nas", "normal-release"))
                self._send(41, "UEContextReleaseCommand", {114: ("UE-NGAP-IDs", pair), 15: cause})

    def _set_up(self) -> None:
        elements = {
            1: ("AMFName", "rig"),
            96: ("ServedGUAMIList", [{"gUAMI": GUAMI}]),
            86: ("RelativeAMFCapacity", 255),
            80: ("PLMNSupportList", [{"pLMNIdentity": PLMN, "sliceSupportList": [{"s-NSSAI": SLICE}]}]),
        }
        self._send(21, "NGSetupResponse", elements, "successfulOutcome")

    def _challenge(self, ran_id: int, registration: bytes) -> None:
        identity = registration[6 : 6 + int.from_bytes(registration[4:6])]
        host = int(identity[::-1].hex()[::-1][-3:])  # Its digits are in swapped pairs.
        challenge, amf_id = os.urandom(16), len(self._ues) + 1
        ids = {AMF_UE_ID: ("AMF-UE-NGAP-ID", amf_id), RAN_UE_ID: ("RAN-UE-NGAP-ID", ran_id)}
        ue = self._ues[amf_id] = Ue(host, agree(SIM, imsi_of(host), challenge), ids)
        self._send_nas(ue, b"\x7e\0\x56\0\x02\0\0\x21" + challenge + b"\x20\x10" + ue.keys.token)

    def _answer(self, ue: Ue, message: bytes) -> None:
        """Message types and layouts are in TS 24.501, 8.2 and 8.3."""
        plain = message[7:] if message[1] else message
        match plain[2]:
            case 0x57:  # Authentication response. Command NEA0 and NIA2.
                self._send_nas(ue, ue.protect(b"\x7e\0\x5d\x02\0\x02\x80\x20", header_type=3))
            case 0x5E:  # Security mode complete.
                self._register(ue)
            case 0x67:  # Uplink transport, of a request for a PDU session.
                self._open_session(ue, session_id=plain[7], transaction=plain[8])

    def _register(self, ue: Ue) -> None:
        guti = b"\x77\0\x0b\xf2" + PLMN + b"\x01\0\x41" + ue.host.to_bytes(4)
        names = ("nRencryption", "nRintegrityProtection", "eUTRAencryption", "eUTRAintegrityProtection")
        elements = {
            28: ("GUAMI", GUAMI),
            0: ("AllowedNSSAI", [{"s-NSSAI": SLICE}]),
            119: ("UESecurityCapabilities", {f"{name}Algorithms": (0x4000, 16) for name in names}),
            94: ("SecurityKey", (int.from_bytes(ue.keys.gnb), 256)),
            NAS_PDU: ("NAS-PDU", ue.protect(b"\x7e\0\x42\x01\x01" + guti + b"\x15\x02\x01\x01")),
        }
        self._send(14, "InitialContextSetupRequest", ue.ids | elements)

    def _open_session(self, ue: Ue, session_id: int, transaction: int) -> None:
        accept = (
            bytes([0x2E, session_id, transaction, 0xC2, 0x11])
            + b"\0\x09\x01\0\x06\x31\x31\x01\x01\xff\x01"  # One QoS rule: everything is flow 1.
            + b"\x06\x0b\0\x01\x0b\0\x01"  # 1 Gb/s each way.
            + (b"\x29\x05\x01" + IPv4Address(address_of(ue.host)).packed)
            + b"\x25\x04\x03oai"
        )
        tunnel = {"transportLayerAddress": (int(IPv4Address(CORE_ADDRESS)), 32), "gTP-TEID": ue.host.to_bytes(4)}
        best_effort = {
            "qosCharacteristics": ("nonDynamic5QI", {"fiveQI": 9}),
            "allocationAndRetentionPriority": {
                "priorityLevelARP": 8,
                "pre-emptionCapability": "shall-not-trigger-pre-emption",
                "pre-emptionVulnerability": "not-pre-emptable",
            },
        }
        transfer = {
            139: ("UPTransportLayerInformation", ("gTPTunnel", tunnel)),
            134: ("PDUSessionType", "ipv4"),
            136: ("QosFlowSetupRequestList", [{"qosFlowIdentifier": 1, "qosFlowLevelQosParameters": best_effort}]),
        }
        session = {
            "pDUSessionID": session_id,
            "pDUSessionNAS-PDU": ue.protect(
                b"\x7e\0\x68\x01" + len(accept).to_bytes(2) + accept + bytes([0x12, session_id])
            ),
            "s-NSSAI": SLICE,
            "pDUSessionResourceSetupRequestTransfer": NGAP_IEs.PDUSessionResourceSetupRequestTransfer.to_aper(
                _listed(transfer)
            ),
        }
        self._send(29, "PDUSessionResourceSetupRequest", ue.ids | {74: ("PDUSessionResourceSetupListSUReq", [session])})
