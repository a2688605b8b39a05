"""HTTP clients that behave as an operator's script and as an agent do."""

import httpx

PASSWORD = "correct horse battery"
API = "/dashboard/api/v1"


def http_client(url, **options):
    # Everything is plain HTTP on loopback, and loading the certificate store costs more than most tests.
    return httpx.Client(base_url=url, timeout=60, verify=False, trust_env=False, **options)


class Operator:
    """A signed-in member. `http` reaches pages and routes; `api` calls a JSON route."""

    def __init__(self, url, member, session_key):
        self.url, self.member, self.account = url, member, member.account
        self.http = http_client(url, cookies={"agentbill_session": session_key}, headers={"Origin": url})
        if member.account:
            self.http.headers["x-csrf-token"] = self.http.get(f"{API}/session").json()["csrfToken"]

    def api(self, method, path, body=None, **params):
        body = {} if body is None and method != "GET" else body
        return self.http.request(method, API + path, json=body, params=params or None)

    def data(self, method, path, body=None, **params):
        response = self.api(method, path, body, **params)
        assert response.status_code == 200, response.text
        return response.json()["data"]

    def agent(self, url=None, **key):
        """An agent with a new API key."""
        created = self.data("POST", "/api-keys", {"label": "test", **key})
        return Agent(url or self.url, created["apiKey"], created["id"])


class Agent:
    def __init__(self, url, key, key_id=""):
        self.url, self.key, self.key_id = url, key, key_id
        self.http = http_client(url, headers={"Authorization": f"Bearer {key}"})
        self.records = 0

    def ok(self, method, path, body=None, **params):
        response = self.http.request(method, path, json=body, params=params or None)
        assert response.status_code == 200, response.text
        return response.json()

    def preflight(self, **fields):
        return self.ok("POST", "/preflight", {"agent_id": "researcher", **fields})

    def event(self, **fields):
        self.records += 1
        key = f"{self.key_id}-{self.records}"
        return {"customer_id": "default", "event_type": "researcher", "idempotency_key": key, **fields}

    def record(self, **fields):
        return self.ok("POST", "/events", self.event(**fields))

    def task(self, ref):
        return self.ok("GET", f"/tasks/{ref}")
