import json

from django.db import transaction
from django.db.models import Sum
from django.http import HttpRequest, JsonResponse
from django.urls import path

from bench.baseline.models import Call, Run


@transaction.atomic
def preflight(request: HttpRequest) -> JsonResponse:
    body = json.loads(request.body)
    run, units = Run.objects.select_for_update().get(task_ref=body["task_ref"]), body["estimated_units"]
    if run.used + run.reserved + units > run.ceiling:
        return JsonResponse({"approved": False})
    run.reserved += units
    run.save(update_fields=["reserved"])
    hold = Call.objects.create(run=run, held=units)
    return JsonResponse({"approved": True, "task_ref": run.task_ref, "reservation_id": hold.pk})


@transaction.atomic
def record(request: HttpRequest) -> JsonResponse:
    body = json.loads(request.body)
    run = Run.objects.select_for_update().get(task_ref=body["task_ref"])
    hold = Call.objects.get(pk=body["reservation_id"], charged=None)
    hold.charged = body["units"]
    hold.save(update_fields=["charged"])
    run.reserved -= hold.held
    run.used += body["units"]
    run.save(update_fields=["reserved", "used"])
    return JsonResponse({"status": "recorded"})


def open_runs(request: HttpRequest, count: int) -> JsonResponse:
    runs = [Run(task_ref=f"run-{name}") for name in ("hot", *range(count))]
    Run.objects.bulk_create(runs, ignore_conflicts=True)
    return JsonResponse({})


def totals(request: HttpRequest) -> JsonResponse:
    return JsonResponse(Run.objects.aggregate(used=Sum("used"), reserved=Sum("reserved")))


urlpatterns = [
    path("preflight", preflight),
    path("events", record),
    path("open-runs/<int:count>", open_runs),
    path("budget", totals),
]
