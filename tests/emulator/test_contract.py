from hetric.core.uplink.policies.registry import policy_class
from hetric_emulator.contract import UplinkPolicyContract


class TestTheContractInA5gCell(UplinkPolicyContract):
    policy = policy_class("lookahead")
    scenarios = ("quiet",)
    slots = 200
