from django.apps import AppConfig
from django.core.checks import register


class ModelsConfig(AppConfig):
    name = "models_app"
    verbose_name = "Models"

    def ready(self) -> None:
        import models_app.alerts  # noqa: F401
        from models_app.static_profiles import check_profiles_file

        register(check_profiles_file)
