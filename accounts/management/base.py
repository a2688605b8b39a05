from typing import Any

from django.core.management import BaseCommand, CommandError

from accounts.errors import Problem


class ServiceCommand(BaseCommand):
    """Prints a service's refusal as one line, not as a traceback."""

    def execute(self, *args: Any, **options: Any) -> str | None:
        try:
            return super().execute(*args, **options)
        except Problem as problem:
            raise CommandError(str(problem)) from None
