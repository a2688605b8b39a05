"""Model calls in each API family, made as an agent makes them."""

from budgets.models import Call
from catalog.providers import CHAT, DOWNSTREAM_PATHS, MESSAGES, RESPONSES
from models_app.operations import OPERATIONS
from tests.support.models import limits, make_credential, make_profile, pricing
from tests.support.server import eventually

MODES = [CHAT, RESPONSES, MESSAGES]
SONNET = pricing(3, 15, 0.30, 6, cacheWrite5mMicrosPerMillionTokens=3_750_000)
MODELS = {"anthropic": "claude-sonnet-4-6", "openrouter": "anthropic/claude-sonnet-4.6", "openai": "gpt-sim"}
RUN = "job"


def user(content):
    return {"role": "user", "content": content}


def request_body(mode, conversation="Hello", cap=100, **fields):
    conversation = [user(conversation)] if isinstance(conversation, str) else conversation
    names = ("input", "max_output_tokens") if mode == RESPONSES else ("messages", "max_tokens")
    return {"model": "any", names[0]: conversation, **({names[1]: cap} if cap else {}), **fields}


class Gateway:
    def __init__(self, operator, mode=MESSAGES, *, ceiling=5_000_000, provider=None, key=None, **fields):
        provider = provider or ("anthropic" if mode == MESSAGES else "openrouter")
        self.operator, self.mode, self.path = operator, mode, DOWNSTREAM_PATHS[mode]
        self.credential = make_credential(operator, provider, **({"apiKey": key} if key else {}))
        defaults = {
            "model": MODELS.get(provider, "any"),
            "pricing": SONNET,
            "limits": limits(100_000_000),
            "maxProxyOperations": list(OPERATIONS),
            "contextWindow": 1_000_000,
        }
        self.profile = make_profile(operator, self.credential, apiMode=mode, **defaults | fields)
        self.agent = operator.agent(defaultProfileId=self.profile["id"], defaultRunCeilingMicros=ceiling)
        self.http = self.agent.http
        self.http.headers["x-agentbill-task"] = RUN
        self.url = self.agent.url + self.path

    def body(self, *arguments, **fields):
        return request_body(self.mode, *arguments, **{"model": self.profile["id"], **fields})

    def call(self, *arguments, headers=None, url=None, **fields):
        return self.http.post(url or self.url, json=self.body(*arguments, **fields), headers=headers)

    def task(self, ref=RUN):
        """The run, once nothing is held on it."""
        return eventually(lambda: (task := self.agent.task(ref))["reserved_units"] == 0 and task)

    def calls(self):
        return Call.of(self.operator.account.pk).order_by("pk")
