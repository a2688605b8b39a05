"""What a connection check costs is booked in the windows. Here the test is the worker."""

from budgets.ledger.check import differences
from budgets.models import Call
from tests.budgets.test_spend_policies import add, figures, hold, windows
from tests.models_app.test_check_jobs import run
from tests.support.models import make_credential, make_profile, pricing


def test_a_check_counts_in_the_windows_of_account_and_profile_even_above_a_limit(operator, agent, simulator):
    profile = make_profile(operator, model="gpt-sim", pricing=pricing(2, 10))
    add(operator, 1)
    assert run(operator, profileId=profile["id"]).outcome == "verified"
    assert [figures(window) for window in windows(operator).values()] == [[simulator.bill_micros, 0, 0]] * 4
    (overrun,) = operator.data("GET", "/refusals")["refusals"]
    assert (overrun["blocked"], overrun["refusedBy"]) == (False, "account_day")
    assert hold(agent, 1)["settled"] == simulator.bill_micros > 0
    assert not list(differences(operator.account.pk))


def test_a_check_of_a_model_with_no_price_never_reads_as_free(operator, agent, simulator):
    url = simulator.url("custom", "chat-completions")
    draft = {"credentialId": make_credential(operator, "custom")["id"], "model": "local", "customUpstreamUrl": url}
    run(operator, **draft)
    assert simulator.bill_micros < windows(operator)[None, "day"]["estimatedSettledMicros"] < 20_000
    simulator.always(report_usage=False)
    run(operator, **draft)
    calls = Call.of(operator.account.pk).order_by("pk")
    assert [(call.source, call.list_price, call.usage_missing) for call in calls] == [
        ("check", None, False),
        ("check", None, True),
    ]
    assert calls[1].charged == 100_000
    assert agent.ok("GET", "/usage", by="event_type")["total_list_price_usd_estimate"] is None
