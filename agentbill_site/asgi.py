import django

from agentbill_site.processes import end_with_serve

end_with_serve()
django.setup()

from agentbill_site.routing import application  # noqa: E402

__all__ = ["application"]
