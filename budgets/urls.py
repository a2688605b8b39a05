from django.urls import path

from accounts import views

urlpatterns = [path(name, views.audit, name=name) for name in ("runs", "refusals", "customers")]
