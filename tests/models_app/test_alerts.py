from accounts.models import OutboxEvent
from models_app.alerts import credential_rejected
from tests.models_app.helpers import VERIFY, catalog_priced, public_model, rotate
from tests.support.models import make_credential, make_profile


def fired(operator, kind):
    return list(OutboxEvent.objects.filter(account=operator.account, kind=kind).order_by("pk"))


def test_each_new_catalog_price_alerts_once_unless_the_price_was_typed(operator, publish):
    publish([public_model(prompt=2)])
    credential = make_credential(operator)
    profile = make_profile(operator, credential, **catalog_priced(operator, credential, "gpt-sim"))
    make_profile(operator, credential, model="gpt-sim")
    for dollars in (2, 3, 3, 4):
        publish([public_model(prompt=dollars)])
    first, second = fired(operator, "profile.repriced")
    assert first.details["profileId"] == second.details["profileId"] == profile["id"]
    assert "by 50%" in first.summary
    assert "by 100%" in second.summary


def test_a_rejected_key_alerts_once_however_it_is_found(operator):
    credential = make_credential(operator, apiKey="invalid")
    operator.data("GET", "/model-catalog", provider="openai", credentialId=credential["id"])
    operator.data("POST", VERIFY, {"credentialId": credential["id"]})
    credential_rejected(credential["id"], 1)
    (alert,) = fired(operator, "credential.failing")
    assert alert.summary.endswith("during a model listing.")

    rotate(operator, credential, "invalid")
    credential_rejected(credential["id"], 1)
    operator.data("POST", VERIFY, {"credentialId": credential["id"]})
    _, again = fired(operator, "credential.failing")
    assert again.summary.endswith("during a connection check.")


def test_a_key_that_recovers_can_alert_again(operator):
    credential = make_credential(operator)
    credential_rejected(credential["id"], 1)
    operator.data("POST", VERIFY, {"credentialId": credential["id"]})
    credential_rejected(credential["id"], 1)
    assert len(fired(operator, "credential.failing")) == 2
