"""Learned uplink grants and offload prices for radio access network testbeds.

Names load on first use, so that a client or a command never pays for the kernels' compiler.
"""

lazy from hetric.client.aio import AsyncClient
lazy from hetric.client.client import Client
lazy from hetric.core.config import NetworkConfig
lazy from hetric.core.errors import (
    Conflict,
    Damaged,
    DeadlineExceeded,
    HetricError,
    InvalidArgument,
    LimitExceeded,
    NotFound,
    PermissionDenied,
    Unauthenticated,
    Unavailable,
)
lazy from hetric.core.leases import Loop
lazy from hetric.core.network import warm_up
lazy from hetric.core.pricing.config import PricingConfig, StationConfig
lazy from hetric.core.pricing.reports import Offer, Price, PricingFeedback, StationReport
lazy from hetric.core.sequencing import Disposition
lazy from hetric.core.status import NetworkInfo
lazy from hetric.core.uplink.config import CellConfig, UplinkConfig
lazy from hetric.core.uplink.observe.roster import RosterChange
lazy from hetric.core.uplink.policies.interface import UplinkPolicy
lazy from hetric.core.uplink.policies.registry import register_policy
lazy from hetric.core.uplink.reports import Buffers, Grants, Receptions, SlotReport, UeReports, UplinkFeedback
lazy from hetric.core.uplink.slot import Sample, Slot
lazy from hetric.loop import ControlLoop, RadioNetwork
lazy from hetric.service.api import ControllerApi, PricingSession, UplinkSession
lazy from hetric.service.controller import Controller
lazy from hetric.service.recording import Recorder

__all__ = [
    "AsyncClient",
    "Buffers",
    "CellConfig",
    "Client",
    "Conflict",
    "ControlLoop",
    "Controller",
    "ControllerApi",
    "Damaged",
    "DeadlineExceeded",
    "Disposition",
    "Grants",
    "HetricError",
    "InvalidArgument",
    "LimitExceeded",
    "Loop",
    "NetworkConfig",
    "NetworkInfo",
    "NotFound",
    "Offer",
    "PermissionDenied",
    "Price",
    "PricingConfig",
    "PricingFeedback",
    "PricingSession",
    "RadioNetwork",
    "Receptions",
    "Recorder",
    "RosterChange",
    "Sample",
    "Slot",
    "SlotReport",
    "StationConfig",
    "StationReport",
    "UeReports",
    "Unauthenticated",
    "Unavailable",
    "UplinkConfig",
    "UplinkFeedback",
    "UplinkPolicy",
    "UplinkSession",
    "register_policy",
    "warm_up",
]
