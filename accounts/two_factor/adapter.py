from allauth.mfa.adapter import DefaultMFAAdapter
from django.views.decorators.debug import sensitive_variables

from accounts.two_factor.models import SignInSecret


class Adapter(DefaultMFAAdapter):  # type: ignore[misc]
    """Keeps allauth's secrets in sealed rows, which `rotate_keyring` covers like any other."""

    @sensitive_variables()
    def encrypt(self, text: str) -> str:
        row = SignInSecret()
        row.seal(text)
        row.save(force_insert=True)
        return str(row.pk)

    def decrypt(self, encrypted_text: str) -> str:
        return SignInSecret.objects.get(pk=encrypted_text).unseal()
