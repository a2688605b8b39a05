from django.urls import path, re_path

from budgets import views

# Everything under runs/ is a task_ref, so the forms live beside it.
urlpatterns = [
    path("runs", views.run_list, name="runs"),
    re_path(r"^runs/(?P<task_ref>.*)$", views.run_detail, name="runs.detail"),
    path("open-run", views.run_open, name="runs.open"),
    path("change-ceiling", views.run_ceiling, name="runs.ceiling"),
    path("refusals", views.refusal_list, name="refusals"),
    path("customers", views.customer_list, name="customers"),
    path("customers/limit", views.customer_limit, name="customers.limit"),
]
