from django.urls import path

from gateway import views

urlpatterns = [path("gateway-status", views.status, name="models.gateway_status")]
