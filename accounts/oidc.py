"""Sign-in through an OpenID Connect issuer. It is imported only where one is configured."""

import logging
from typing import Any

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.providers.openid_connect import views
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import path
from requests import RequestException

from accounts.errors import Forbidden, Unauthorized, Unavailable
from accounts.members import normalize_email
from accounts.models import Member
from accounts.sign_in import INVITATION_IN_SESSION, sign_in_as
from accounts.team.invitations import invitation_accept, invitation_for_link

logger = logging.getLogger(__name__)


class Adapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        """Always ends allauth's flow, so that it never signs anyone up, links an identity or stores a token."""
        member = _member(request, _verified_email(sociallogin))
        raise ImmediateHttpResponse(sign_in_as(request, member, sociallogin.get_redirect_url(request)))

    def on_authentication_error(self, request: HttpRequest, provider: Any, error: Any = None, **more: Any) -> None:
        # Only the type: the issuer's answer could quote the client secret.
        logger.warning("An OIDC sign-in failed: %s (%s)", error, type(more.get("exception")).__name__)
        raise Unauthorized(f"Signing in with {settings.OIDC_NAME} was cancelled or failed. Try again.")


def _verified_email(sociallogin: Any) -> str:
    id_token = sociallogin.account.extra_data.get("id_token") or {}
    if str(id_token.get("sub")) == sociallogin.account.uid:
        for address in sociallogin.email_addresses:
            # In lower case, some letters outside ASCII would turn into another person's address.
            if address.verified and address.email.isascii():
                return normalize_email(address.email)
    raise Forbidden(f"{settings.OIDC_NAME} did not give a verified email address for you.")


def _member(request: HttpRequest, email: str) -> Member:
    link_digest = request.session.pop(INVITATION_IN_SESSION, None)
    invitation = invitation_for_link(link_digest) if link_digest else None
    if invitation and invitation.email != email:
        raise Forbidden(f"The invitation is for {invitation.email}, but you signed in as {email}.")
    if member := Member.objects.filter(email=email, is_active=True).first():
        if invitation and invitation.account_id != member.account_id:
            raise Forbidden(f"{email} is already in use outside {invitation.account}, so it cannot join.")
        _prove_email(request, member)
        return member
    # Any account can invite any address, so only the link that was opened says which one is meant.
    if not invitation:
        raise Forbidden(f"{email} is not a member. If you were invited, start from the invitation's link.")
    return invitation_accept(invitation, password=None)


def _prove_email(request: HttpRequest, member: Member) -> None:
    """Whoever chose the password may not own the address, so one person has to show both, once."""
    if not member.email_is_unproven:
        return
    if request.user.pk != member.pk:
        raise Forbidden(
            f"{member.email} joined with a password. Sign in with it, then connect {settings.OIDC_NAME} under "
            "Security. If that was not you, tell whoever runs this server."
        )
    member.email_is_unproven = False
    member.save(update_fields=["email_is_unproven"])


def start(request: HttpRequest, provider_id: str) -> HttpResponse:
    try:
        response: HttpResponse = views.login(request, provider_id)
    except (RequestException, KeyError) as error:
        logger.warning("Cannot read the configuration of AGENTBILL_OIDC_ISSUER: %r", error)
        raise Unavailable(f"{settings.OIDC_NAME} cannot be reached. Try again, or use your password.") from None
    return response


urlpatterns = [
    path("<provider_id>/login/", start, name="openid_connect_login"),
    path("<provider_id>/login/callback/", views.callback, name="openid_connect_callback"),
]
