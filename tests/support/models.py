"""Credentials and profiles, made through the JSON routes."""

import uuid

READ_ONLY = ["files_list", "files_read", "grep_search", "symbols_search", "symbols_references"]


def pricing(input=3, output=15, cache_read=None, cache_write=None, **more):
    """From dollars per million tokens. `more` is passed as it is: `tiers`, `minPromptTokens`."""
    dollars = {"input": input, "output": output, "cacheRead": cache_read, "cacheWrite": cache_write}
    stated = {f"{name}MicrosPerMillionTokens": round(usd * 1e6) for name, usd in dollars.items() if usd is not None}
    return stated | more


def limits(cost_micros=5_000_000, input_tokens=50_000_000, output_tokens=2_000_000):
    return {"maxCostMicros": cost_micros, "maxInputTokens": input_tokens, "maxOutputTokens": output_tokens}


def make_credential(operator, provider="openai", **fields):
    body = {"label": f"{provider} key", "provider": provider, "apiKey": f"sk-test-{uuid.uuid4().hex}", **fields}
    return operator.data("POST", "/provider-credentials", body)


def profile_input(credential, **fields):
    return {
        "profileId": f"profile-{uuid.uuid4().hex[:8]}",
        "displayName": "Test profile",
        "credentialId": credential["id"],
        "model": "test-model",
        "apiMode": "chat-completions",
        "pricing": pricing(),
        "limits": limits(),
        "maxProxyOperations": READ_ONLY,
        **fields,
    }


def make_profile(operator, credential=None, **fields):
    """`fields` are those of the route. Without a credential, it gets a new OpenAI one."""
    body = profile_input(credential or make_credential(operator), **fields)
    return operator.data("POST", "/agent-model-profiles", body)


def edit_profile(operator, profile, **fields):
    body = {"expectedGeneration": profile["generation"], **fields}
    return operator.data("PATCH", f"/agent-model-profiles/{profile['id']}", body)
