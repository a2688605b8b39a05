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
