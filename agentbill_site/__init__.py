"""Settings, URLs, the ASGI app, Celery and the `serve` command."""

import os

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "agentbill_site.settings")
