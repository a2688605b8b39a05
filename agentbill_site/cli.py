import sys

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line

from agentbill_site.demo.isolation import isolate


def main() -> None:
    if sys.argv[1:2] == ["demo"]:
        isolate()
    try:
        # Imported first, because Django would hide a bad setting behind "Unknown command".
        import agentbill_site.settings  # noqa: F401
    except ImproperlyConfigured as error:
        sys.exit(f"agentbill-server: {error}")
    execute_from_command_line(sys.argv)
