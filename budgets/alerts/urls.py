from django.urls import path

from budgets.alerts import views

urlpatterns = [
    path("alerts", views.alerts, name="alerts"),
    path("alerts/deliveries", views.delivery_log, name="alerts.deliveries"),
    path("alerts/new/<type>", views.channel_create, name="alerts.create"),
    path("alerts/channels/<channel_id>/edit", views.channel_edit, name="alerts.edit"),
    path("alerts/channels/<channel_id>/delete", views.channel_delete, name="alerts.delete"),
    path("alerts/channels/<channel_id>/test", views.channel_test, name="alerts.test"),
]
