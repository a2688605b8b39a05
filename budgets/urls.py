from django.urls import path, re_path

from budgets import control_views, corrections, spend_views, views

# Everything under runs/ is a task_ref, so the forms live beside it.
urlpatterns = [
    path("runs", views.run_list, name="runs"),
    re_path(r"^runs/(?P<task_ref>.*)$", views.run_detail, name="runs.detail"),
    path("open-run", views.run_open, name="runs.open"),
    path("change-ceiling", views.run_ceiling, name="runs.ceiling"),
    path("calls/<int:call_id>/correct", corrections.correct, name="runs.correct"),
    path("stop-run", control_views.set_stopped, {"stopped": True}, name="runs.stop"),
    path("resume-run", control_views.set_stopped, {"stopped": False}, name="runs.resume"),
    path("pause-account", control_views.set_paused, {"paused": True}, name="runs.pause"),
    path("resume-account", control_views.set_paused, {"paused": False}, name="runs.unpause"),
    path("inbox", control_views.inbox, name="inbox"),
    path("inbox/<int:request_id>/approve", control_views.approve, name="inbox.approve"),
    path("inbox/<int:request_id>/deny", control_views.deny, name="inbox.deny"),
    path("refusals", views.refusal_list, name="refusals"),
    path("customers", views.customer_list, name="customers"),
    path("customers/calls", views.customer_calls, name="customers.calls"),
    path("customers/limit", views.customer_limit, name="customers.limit"),
    path("spend/windows", spend_views.windows, name="spend.windows"),
    path("spend/limit", spend_views.limit_open, name="spend.open"),
    path("spend/limit/add", spend_views.limit_add, name="spend.add"),
    path("spend/limit/edit", spend_views.limit_edit, name="spend.edit"),
    path("spend/limit/delete", spend_views.limit_delete, name="spend.delete"),
]
