from allauth.account import views as allauth
from django.conf import settings
from django.urls import include, path
from django.views.generic import RedirectView

from accounts import views
from accounts.team import views as team
from accounts.two_factor import views as two_factor

urlpatterns = [
    # Of allauth's pages only these: there is no sign-up, and nothing here needs email.
    path("accounts/login/", allauth.login, name="account_login"),
    path("accounts/logout/", allauth.logout, name="account_logout"),
    path("accounts/inactive/", allauth.account_inactive, name="account_inactive"),
    path("accounts/password/", allauth.password_change, name="account_change_password"),
    # Allauth sends someone without a password here.
    path("accounts/password/set/", RedirectView.as_view(pattern_name="security"), name="account_set_password"),
    path("accounts/login/code/", two_factor.second_step, name="mfa_authenticate"),
    path("accounts/security/", two_factor.settings, name="security"),
    path("accounts/security/turn-on/", two_factor.turn_on, name="security.turn_on"),
    path("accounts/security/turn-off/", two_factor.turn_off, name="security.turn_off"),
    path("accounts/security/recovery-codes/", two_factor.replace_codes, name="security.replace_codes"),
    path("accounts/join/<token>", team.join, name="join"),
    path("accounts/setup/<token>", views.setup, name="setup"),
    path("accounts/recover/<uidb64>/<token>", views.Recover.as_view(), name="recover"),
    path("dashboard/keys", views.key_list, name="keys"),
    path("dashboard/keys/new", views.key_create, name="keys.create"),
    path("dashboard/keys/<key_id>/revoke", views.key_revoke, name="keys.revoke"),
    path("dashboard/team", team.team, name="team"),
    path("dashboard/team/invite", team.invite, name="team.invite"),
    path("dashboard/team/invitations/<int:invitation_id>/revoke", team.invitation_revoke, name="team.revoke"),
    path("dashboard/team/members/<int:member_id>/role", team.member_role, name="team.role"),
    path("dashboard/team/members/<int:member_id>/remove", team.member_remove, name="team.remove"),
    path("dashboard/audit", views.audit, name="audit"),
]
if settings.OIDC_NAME:
    urlpatterns.append(path("accounts/oidc/", include("accounts.oidc")))
