from allauth.account import views as allauth
from django.urls import path

from accounts import views

urlpatterns = [
    # Of allauth's pages only these: there is no sign-up, and nothing here needs email.
    path("accounts/login/", allauth.login, name="account_login"),
    path("accounts/logout/", allauth.logout, name="account_logout"),
    path("accounts/inactive/", allauth.account_inactive, name="account_inactive"),
    path("accounts/password/", allauth.password_change, name="account_change_password"),
    path("accounts/setup/<token>", views.setup, name="setup"),
    path("accounts/recover/<uidb64>/<token>", views.Recover.as_view(), name="recover"),
    path("dashboard/keys", views.key_list, name="keys"),
    path("dashboard/keys/new", views.key_create, name="keys.create"),
    path("dashboard/keys/<key_id>/revoke", views.key_revoke, name="keys.revoke"),
    path("dashboard/audit", views.audit, name="audit"),
]
