from django.urls import path

from gateway import connect, views

urlpatterns = [
    path("connect", connect.connect, name="connect"),
    path("gateway-status", views.status, name="models.gateway_status"),
]
