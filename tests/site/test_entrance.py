"""What the sign-in pages log and count."""

from tests.support.clients import API, http_client
from tests.support.team import forget_failed_sign_ins, new_address


def test_a_refused_form_does_not_log_its_one_time_link(server):
    for path in ("join/link-marker", "setup/link-marker", "recover/MQ/link-marker"):
        assert http_client(server.url).post(f"/accounts/{path}").status_code == 403
        assert f"/accounts/{path.partition('/')[0]}/[hidden]" in server.output()
    assert "link-marker" not in server.output()


def test_behind_a_trusted_proxy_each_visitor_is_throttled_alone(start_server):
    url = start_server("--no-jobs", AGENTBILL_TRUSTED_PROXIES="2").url
    http = http_client(url, headers={"Origin": url})

    def attempt(visitor):
        body, headers = {"email": new_address(), "password": "wrong"}, {"X-Forwarded-For": f"{visitor}, 192.0.2.9"}
        return http.post(f"{API}/session", json=body, headers=headers).status_code

    forget_failed_sign_ins()
    assert any(attempt("192.0.2.1") == 429 for _ in range(31))
    assert attempt("192.0.2.2") == 401
