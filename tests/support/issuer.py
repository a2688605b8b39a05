"""An OpenID Connect issuer on loopback, at which whoever `claims` describes is signed in."""

import base64
import hashlib
import json
import secrets
import time
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.receivers import Loopback

CLIENT_ID, CLIENT_SECRET = "agentbill", "client-secret-marker"


class Issuer(Loopback):
    def __init__(self):
        super().__init__(Handler)
        self.claims, self.challenges = {}, {}
        self.key = rsa.generate_private_key(65537, 2048)
        values = {"ISSUER": self.origin, "CLIENT_ID": CLIENT_ID, "CLIENT_SECRET": CLIENT_SECRET, "NAME": "Acme ID"}
        self.env = {f"AGENTBILL_OIDC_{name}": value for name, value in values.items()}

    def all_claims(self):
        now = int(time.time())
        return {"iss": self.origin, "aud": CLIENT_ID, "sub": "person", "iat": now, "exp": now + 600, **self.claims}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, origin = urlsplit(self.path), self.server.origin
        if url.path == "/authorize":
            query, code = dict(parse_qsl(url.query)), secrets.token_hex()
            self.server.challenges[code] = query["code_challenge"]
            self.answer({}, 302, f"{query['redirect_uri']}?{urlencode({'code': code, 'state': query['state']})}")
        elif url.path == "/userinfo":
            self.answer(self.server.all_claims())
        else:
            paths = {"authorization_endpoint": "/authorize", "token_endpoint": "/token", "issuer": ""}
            paths |= {"userinfo_endpoint": "/userinfo", "jwks_uri": "/keys"}
            self.answer({name: origin + path for name, path in paths.items()})

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).decode().rstrip("=")
        if (form["client_secret"], proof) == (CLIENT_SECRET, self.server.challenges.pop(form["code"], None)):
            id_token = jwt.encode(self.server.all_claims(), self.server.key, "RS256")
            self.answer({"access_token": "access", "token_type": "Bearer", "id_token": id_token})
        else:
            self.answer({"error": "invalid_grant"}, 400)

    def answer(self, body, status=200, location=""):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Location", location)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass
