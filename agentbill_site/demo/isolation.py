import atexit
import os
import shutil
import signal
import tempfile

INSTALLATION_SETTINGS = ("AGENTBILL_", "SECRET_KEYRING", "CELERY_", "DATABASE_URL", "EMAIL_URL")


def isolate() -> None:
    """Before the settings load: hides any real installation, and makes a data folder that goes when we do."""
    for name in [name for name in os.environ if name.startswith(INSTALLATION_SETTINGS)]:
        del os.environ[name]
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, _leave)
    home = tempfile.mkdtemp(prefix="agentbill-demo-")
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    os.environ.update(AGENTBILL_HOME=home, AGENTBILL_DEMO="true")


def _leave(number: int, frame: object) -> None:
    # A second Ctrl-C would cut the clean-up short.
    signal.signal(number, signal.SIG_IGN)
    raise SystemExit(0)
