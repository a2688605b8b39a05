from django.apps import AppConfig


class AccountsConfig(AppConfig):
    name = "accounts"

    def import_models(self) -> None:
        super().import_models()
        # It needs the keyring, which itself imports `accounts.models`.
        import accounts.two_factor.models  # noqa: F401
