from agentbill_site.environment import new_keyring
from tests.support.clients import http_client
from tests.support.models import make_credential


def test_health_says_when_the_keyring_cannot_decrypt_and_how_to_recover(operator, start_server, tmp_path):
    make_credential(operator)
    (tmp_path / "other.json").write_text(new_keyring())
    server = start_server("--no-jobs", SECRET_KEYRING_FILE=tmp_path / "other.json")
    health = http_client(server.url).get("/health/db")
    assert (health.status_code, health.json()["status"]) == (200, "degraded")
    assert all(words in health.json()["message"] for words in ("cannot decrypt", "Restore the keyring"))
