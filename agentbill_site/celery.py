from celery import Celery, signals

from agentbill_site.processes import end_with_serve

app = Celery("agentbill")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
app.set_default()


@signals.worker_init.connect
@signals.beat_init.connect
def started(**kwargs: object) -> None:
    end_with_serve()
