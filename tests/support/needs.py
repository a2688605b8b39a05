import os
from pathlib import Path

import pytest

DATA = Path(__file__).parents[3] / "shared" / "data"


def need(present, what):
    """Skips the test where a program is missing. CI installs them all, so there it fails instead."""
    if not present:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{what} is not installed")
    return present


def recorded(name):
    """A file of real provider data, which is kept outside the repository."""
    if not (DATA / name).exists():
        pytest.skip(f"the recorded data {name} is not on this machine")
    return DATA / name
