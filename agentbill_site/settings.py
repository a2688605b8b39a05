"""Production differs by environment only. docs/settings.md describes each variable."""

import secrets
from pathlib import Path
from urllib.parse import urlsplit

import django_stubs_ext

from agentbill_site import environment as env

# Lets annotations such as `ModelAdmin[Run]` work at run time.
django_stubs_ext.monkeypatch()

HOME = env.data_folder()
_package = Path(__file__).parent
# The wheel carries templates and static files inside this package; a checkout has them beside it.
_assets = _package if (_package / "templates").is_dir() else _package.parent

SECRET_KEY = (
    env.text("AGENTBILL_SECRET_KEY")
    or env.secret_file(HOME / "secret_key", lambda: secrets.token_urlsafe(50)).read_text().strip()
)
SECRET_KEYRING = env.text("SECRET_KEYRING")
SECRET_KEYRING_FILE = env.text("SECRET_KEYRING_FILE") or (
    "" if SECRET_KEYRING else str(env.secret_file(HOME / "keyring.json", env.new_keyring))
)

PUBLIC_URL = env.origin("AGENTBILL_PUBLIC_URL", env.text("AGENTBILL_PUBLIC_URL") or "http://127.0.0.1:8000")
RESERVATION_TTL_SECONDS = env.whole_number("AGENTBILL_RESERVATION_TTL_SECONDS", default=3600, highest=31_536_000)
RETENTION_DAYS = env.whole_number("AGENTBILL_RETENTION_DAYS", default=0, highest=36_500)
PRIVATE_UPSTREAMS = [
    env.origin("AGENTBILL_PRIVATE_UPSTREAMS", item) for item in env.items("AGENTBILL_PRIVATE_UPSTREAMS")
]
PROVIDER_ORIGINS = env.named_origins("AGENTBILL_PROVIDER_ORIGINS")
PROFILES_FILE = env.text("AGENTBILL_PROFILES_FILE")
CHECK_DEADLINE_SECONDS = env.whole_number("AGENTBILL_CHECK_DEADLINE_SECONDS", default=45, highest=45)
# Set by the demo command, to label every page.
DEMO = env.text("AGENTBILL_DEMO") == "true"

DATABASES = {"default": env.database(HOME)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
# In the database, so that every process counts the same failed sign-ins.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "accounts_cache",
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    }
}

INSTALLED_APPS = [
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "django_htmx",
    "ninja",
    "template_partials",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
    "accounts",
    "catalog",
    "models_app",
    "budgets",
    "budgets.alerts",
    "gateway",
    "agentbill_site",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "accounts.middleware.RequestCheckMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "accounts.middleware.MembersOnlyMiddleware",
]
ROOT_URLCONF = "agentbill_site.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": [
                "accounts.templatetags.console",
                "django.contrib.humanize.templatetags.humanize",
                "template_partials.templatetags.partials",
            ],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "agentbill_site.pages.navigation",
            ],
        },
    }
]
FORM_RENDERER = "accounts.fields.FormRenderer"
STATIC_URL = "/static/"
STATICFILES_DIRS = [_assets / "static"]
WHITENOISE_USE_FINDERS = True

TIME_ZONE = "UTC"
USE_I18N = False

_public = urlsplit(PUBLIC_URL)
_public_host = _public.netloc.rpartition(":")[0] if _public.port else _public.netloc
ALLOWED_HOSTS = [_public_host, "localhost", "127.0.0.1", "[::1]"]
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
CSRF_USE_SESSIONS = True
CSRF_HEADER_NAME = "HTTP_X_CSRF_TOKEN"
SESSION_COOKIE_NAME = "agentbill_session"
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _public.scheme == "https"
DATA_UPLOAD_MAX_MEMORY_SIZE = 1024 * 1024
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "img-src": ["'self'", "data:"],
        "base-uri": ["'none'"],
        "form-action": ["'self'"],
        "frame-ancestors": ["'none'"],
    }
}

AUTH_USER_MODEL = "accounts.Member"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
PASSWORD_RESET_TIMEOUT = 24 * 3600
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "home"
ACCOUNT_LOGOUT_REDIRECT_URL = "account_login"
ACCOUNT_ADAPTER = "accounts.sign_in.Adapter"
ACCOUNT_LOGIN_METHODS = {"email"}
ACCOUNT_SIGNUP_FIELDS = ["email*", "password1*"]
ACCOUNT_USER_MODEL_USERNAME_FIELD = None
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_SESSION_REMEMBER = True
ACCOUNT_DEFAULT_HTTP_PROTOCOL = _public.scheme
ALLAUTH_TRUSTED_PROXY_COUNT = env.whole_number("AGENTBILL_TRUSTED_PROXIES", default=0, lowest=0, highest=10)
MFA_ADAPTER = "accounts.two_factor.adapter.Adapter"
MFA_TOTP_ISSUER = "AgentBill"
MFA_TOTP_TOLERANCE = 1

_oidc = env.oidc_client()
OIDC_NAME: str = _oidc["name"] if _oidc else ""
if _oidc:
    # Only when in use, since they bring an HTTP client and a JWT library into every process.
    INSTALLED_APPS[:0] = ["allauth.socialaccount", "allauth.socialaccount.providers.openid_connect"]
    SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [_oidc], "OAUTH_PKCE_ENABLED": True}}
    SOCIALACCOUNT_ADAPTER = "accounts.oidc.Adapter"
    SOCIALACCOUNT_LOGIN_ON_GET = True

CELERY_BROKER_URL = env.text("CELERY_BROKER_URL") or "filesystem://"
if CELERY_BROKER_URL == "filesystem://":
    # Kombu warns on every connection without a host name, though this transport has no use for one.
    CELERY_BROKER_URL = "filesystem://localhost"
    CELERY_BROKER_TRANSPORT = "agentbill_site.broker:Transport"
    CELERY_BROKER_TRANSPORT_OPTIONS = {"folder": str(HOME / "broker"), "polling_interval": 0.1}
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_BEAT_SCHEDULE_FILENAME = str(HOME / "beat-schedule")
CELERY_BEAT_SCHEDULE = {
    task: {"task": task, "schedule": seconds, "options": {"expires": seconds}}
    for task, seconds in {
        "accounts.tasks.clear_sessions": 3600,
        "models_app.tasks.keep_catalog_fresh": 60,
        "models_app.tasks.sweep_checks": 60,
        "budgets.tasks.expire_holds": 60,
        "budgets.tasks.prune_ledger": 3600,
        "budgets.alerts.tasks.prune_alerts": 24 * 3600,
    }.items()
}
# This scheduler sends the message only when an alert is waiting.
CELERY_BEAT_SCHEDULER = "budgets.alerts.beat:Scheduler"
CELERY_BEAT_SCHEDULE["alerts"] = {"task": "budgets.alerts.tasks.dispatch_alerts", "schedule": 1}

SENDS_EMAIL = bool(env.text("EMAIL_URL"))
vars().update(env.email())
EMAIL_TIMEOUT = 10
DEFAULT_FROM_EMAIL = env.text("AGENTBILL_EMAIL_FROM") or f"AgentBill <agentbill@{_public.hostname}>"

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "filters": {"links": {"()": "agentbill_site.logs.MaskLinks"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain", "filters": ["links"]}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django": {"handlers": [], "level": "WARNING"}, "django.request": {"level": "ERROR"}},
}
