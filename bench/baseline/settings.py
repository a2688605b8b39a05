import os
from pathlib import Path

from agentbill_site.environment import database

# AgentBill's own durability, on Django's own backend, with the patience that 64 connections need.
DATABASES = {"default": database(Path.cwd())}
if not os.environ["DATABASE_URL"]:
    DATABASES["default"]["ENGINE"] = "django.db.backends.sqlite3"
    DATABASES["default"]["OPTIONS"]["timeout"] = 60
# Under ASGI every request has a thread of its own, so a connection that is kept would never be used again.
DATABASES["default"] |= {
    "CONN_HEALTH_CHECKS": False,
    "CONN_MAX_AGE": 0 if os.environ["INTERFACE"] == "asginl" else None,
}

SECRET_KEY = "nothing is signed"
ALLOWED_HOSTS = ["127.0.0.1"]
INSTALLED_APPS = ["bench.baseline"]
ROOT_URLCONF = "bench.baseline.views"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
