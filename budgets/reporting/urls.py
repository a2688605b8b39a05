from django.urls import path

from budgets.reporting import views

urlpatterns = [
    path("overview", views.overview_page, name="overview"),
    path("reports", views.reports_page, name="reports"),
    path("suggested-ceiling", views.suggestion, name="runs.suggestion"),
]
