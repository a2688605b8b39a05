from django.apps import AppConfig


class SiteConfig(AppConfig):
    name = "agentbill_site"

    def ready(self) -> None:
        # Makes ours the Celery app that every `shared_task` sends through.
        import agentbill_site.celery  # noqa: F401
