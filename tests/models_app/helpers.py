from accounts.models import AuditEvent

CREDENTIALS, PROFILES, VERIFY = "/provider-credentials", "/agent-model-profiles", "/model-connection/verify"


def refusal(response):
    return response.status_code, response.json()["error"]


def generation(record):
    return {"expectedGeneration": record["generation"]}


def act(operator, record, action):
    base = CREDENTIALS if record["id"].startswith("cred_") else PROFILES
    return operator.data("POST", f"{base}/{record['id']}/{action}", generation(record))


def rotate(operator, credential, key):
    return operator.data("PUT", f"{CREDENTIALS}/{credential['id']}/rotate", {"apiKey": key, **generation(credential)})


def listed(operator, record):
    """The record as its list shows it now."""
    is_credential = record["id"].startswith("cred_")
    (rows,) = operator.data("GET", CREDENTIALS if is_credential else PROFILES).values()
    return next(row for row in rows if row["id"] == record["id"])


def audited(operator, prefix):
    return list(AuditEvent.objects.filter(account=operator.account, action__startswith=prefix).order_by("pk"))


def public_model(model_id="openai/gpt-sim", **dollars_per_million):
    """An entry of OpenRouter's list. `overrides` is passed as it is."""
    overrides = dollars_per_million.pop("overrides", [])
    return {"id": model_id, "name": "GPT Sim", "pricing": per_token(**dollars_per_million) | {"overrides": overrides}}


def per_token(prompt=2, completion=10, **more):
    return {name: f"{usd / 1e6:.12f}" for name, usd in {"prompt": prompt, "completion": completion, **more}.items()}


def catalog_priced(operator, credential, model):
    """The fields of a save that takes a model's catalog price unchanged."""
    found = operator.data("GET", "/model-catalog", provider=credential["provider"], q=model)["entries"][0]["pricing"]
    prices = {name: value for name, value in found.items() if name not in ("provenance", "hasConditionalPricing")}
    return {
        "model": model,
        "pricing": prices,
        "catalogPriceRef": {"sourceModelId": found["provenance"]["sourceModelId"]},
    }
