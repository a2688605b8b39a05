from django.urls import path

from accounts import views

urlpatterns = [path("models", views.audit, name="models")]
