"""Ask an AgentBill server before spending, and tell it afterwards."""

from agentbill.answers import Approval, BudgetRequest, Lease, Recorded, Task
from agentbill.client import AgentBillClient, AsyncAgentBillClient
from agentbill.errors import (
    AgentBillError,
    AuthenticationError,
    BudgetExhaustedError,
    CeilingExceededError,
    ConfigurationError,
    RefusedError,
    TaskCeilingExceededError,
    TaskCeilingRequiredError,
    UnavailableError,
)
from agentbill.holds import Hold

__all__ = [
    "AgentBillClient",
    "AgentBillError",
    "Approval",
    "AsyncAgentBillClient",
    "AuthenticationError",
    "BudgetExhaustedError",
    "BudgetRequest",
    "CeilingExceededError",
    "ConfigurationError",
    "Hold",
    "Lease",
    "Recorded",
    "RefusedError",
    "Task",
    "TaskCeilingExceededError",
    "TaskCeilingRequiredError",
    "UnavailableError",
]
