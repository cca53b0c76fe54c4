"""Asks for one slot's grants from a Python that is too old to install hetric."""

import sys

import hetric_c as c

lib = c.load()
h = lib.hetric_open(c.Options(b"xapp", b"uplink: {slot_ms: 1, resource_blocks: 50, packet_bytes: 1}"), None, 0)
lib.hetric_connect(h, 30000000)

grants = c.Grants()
lib.hetric_submit(h, c.Report(slot=0, ues=c.Ues(ue_id=[7, 8], backlog_bytes=[900, 0], snr_db=[15, 20])))
if lib.hetric_take(h, 0, 30000000, grants) != c.OK:
    sys.exit(lib.hetric_problem(h).decode())
print(dict(zip(grants.ue_id[: grants.count], grants.resource_blocks[: grants.count])))  # noqa: B905
lib.hetric_close(h)
