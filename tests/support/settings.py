from agentbill_site.settings import *  # noqa: F403

# The real hasher takes a third of a second, and most tests create an account.
PASSWORD_HASHERS = [
    "django.contrib.auth.hashers.MD5PasswordHasher",
    "django.contrib.auth.hashers.PBKDF2PasswordHasher",
]
