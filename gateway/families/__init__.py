"""One small module for each API. Everything that they share is in the relay."""

from gateway.families.base import Family
from gateway.families.chat import Chat
from gateway.families.messages import Messages
from gateway.families.responses import Responses

FAMILIES: dict[str, Family] = {family.mode: family for family in (Chat(), Responses(), Messages())}
