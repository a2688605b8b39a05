"""Secrets at rest: AES-256-GCM under a versioned keyring, each bound to the row that holds it."""

import base64
import json
import os
import secrets
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from django.apps import apps
from django.conf import settings
from django.db import models
from django.views.decorators.debug import sensitive_variables

from accounts.errors import InvalidInput, Unavailable
from accounts.models import Account

KEY_BYTES = 32
NONCE_BYTES = 12
FORMAT = (
    'JSON such as {"activeVersion": 1, "keys": [{"version": 1, "key": "<32 bytes in base64>"}]}, '
    "with unique versions from 1 and the active one among them"
)


class KeyringError(Unavailable):
    """The keyring cannot be read, or does not open a stored secret. The message says how to recover."""


@dataclass(frozen=True)
class Keyring:
    active_version: int
    keys: dict[int, bytes] = field(repr=False)


def _location() -> str:
    return "the keyring file (SECRET_KEYRING_FILE)" if settings.SECRET_KEYRING_FILE else "SECRET_KEYRING"


@sensitive_variables()
def keyring_load() -> Keyring:
    """Read afresh each time, so that a key added to the file needs no restart."""
    try:
        text = Path(settings.SECRET_KEYRING_FILE).read_bytes() if settings.SECRET_KEYRING_FILE else None
        document = json.loads(settings.SECRET_KEYRING if text is None else text)
        keys = {entry["version"]: base64.b64decode(entry["key"], validate=True) for entry in document["keys"]}
        well_formed = all(type(v) is int and 1 <= v < 2**31 and len(key) == KEY_BYTES for v, key in keys.items())
        if well_formed and len(keys) == len(document["keys"]) and document["activeVersion"] in keys:
            return Keyring(int(document["activeVersion"]), keys)
    except OSError as error:
        raise KeyringError(f"AgentBill cannot decrypt or store secrets: {_location()}: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError):
        pass
    raise KeyringError(f"AgentBill cannot decrypt or store secrets: {_location()} must be {FORMAT}.")


@sensitive_variables()
def keyring_add_key() -> int:
    """Adds a new active key to the keyring file and keeps the old ones. Gives its version."""
    if not settings.SECRET_KEYRING_FILE:
        raise InvalidInput("The keyring comes from SECRET_KEYRING. Add the new key there, on every node, and restart.")
    keys = keyring_load().keys
    version = max(keys) + 1
    keys[version] = secrets.token_bytes(KEY_BYTES)
    entries = [{"version": v, "key": base64.b64encode(key).decode()} for v, key in keys.items()]
    path = Path(settings.SECRET_KEYRING_FILE).resolve()
    try:
        with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
            json.dump({"activeVersion": version, "keys": entries}, draft)
            draft.flush()
            # Run as root, this must leave a file that the server can still read.
            os.fchown(draft.fileno(), path.stat().st_uid, -1)
            os.fsync(draft.fileno())
        Path(draft.name).replace(path)
        # The key must be on disk before any secret depends on it.
        folder = os.open(path.parent, os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)
    except OSError as error:
        raise KeyringError(f"Cannot write {path}: {error.strerror}.") from None
    return version


def _cannot_decrypt(what: str) -> str:
    return (
        f"AgentBill cannot decrypt {what} with this keyring. Restore the keyring that encrypted it (keyring.json in "
        "the data folder, SECRET_KEYRING_FILE or SECRET_KEYRING) and restart, or enter each secret again with Rotate."
    )


class SealedModel(models.Model):
    """A row with one secret. `rotate_keyring` and `keyring_problem` cover every model that extends this."""

    SECRET_FIELDS = ("keyring_version", "nonce", "ciphertext")

    account = models.ForeignKey(Account, models.PROTECT)
    keyring_version = models.PositiveIntegerField(null=True, editable=False)
    nonce = models.BinaryField(default=b"")
    ciphertext = models.BinaryField(default=b"")

    class Meta:
        abstract = True

    def secret_identity(self) -> list[str | int]:
        """What the secret is bound to beside its account, so that a copy in another row does not open."""
        raise NotImplementedError

    def _associated_data(self) -> bytes:
        return json.dumps([str(self.account_id), *self.secret_identity()], separators=(",", ":")).encode()

    @sensitive_variables()
    def seal(self, secret: str, keyring: Keyring | None = None) -> None:
        keyring = keyring or keyring_load()
        self.keyring_version, self.nonce = keyring.active_version, secrets.token_bytes(NONCE_BYTES)
        cipher = AESGCM(keyring.keys[keyring.active_version])
        self.ciphertext = cipher.encrypt(self.nonce, secret.encode(), self._associated_data())

    @sensitive_variables()
    def unseal(self, keyring: Keyring | None = None) -> str:
        keys = (keyring or keyring_load()).keys
        try:
            cipher = AESGCM(keys[self.keyring_version or 0])
            return cipher.decrypt(bytes(self.nonce), bytes(self.ciphertext), self._associated_data()).decode()
        except (KeyError, InvalidTag, ValueError):
            raise KeyringError(_cannot_decrypt("the stored key")) from None

    def erase_secret(self) -> None:
        self.keyring_version, self.nonce, self.ciphertext = None, b"", b""

    def is_locked(self, keyring: Keyring | None = None) -> bool:
        """Whether it has a secret that the keyring cannot open."""
        try:
            self.unseal(keyring)
        except KeyringError:
            return self.keyring_version is not None
        return False


def _sealed_rows(**where: Any) -> Iterator[SealedModel]:
    for model in apps.get_models():
        if issubclass(model, SealedModel):
            yield from model._default_manager.filter(keyring_version__isnull=False, **where).order_by("pk")


def keyring_problem(account_id: int | None = None) -> str | None:
    """None if every stored secret (of one account, or of all) decrypts; otherwise what is wrong and how to recover."""
    try:
        keyring = keyring_load()
    except KeyringError as error:
        return str(error)
    rows = _sealed_rows(account_id=account_id) if account_id else _sealed_rows()
    closed = sum(row.is_locked(keyring) for row in rows)
    return _cannot_decrypt(f"{closed} stored secret{'s' if closed > 1 else ''}") if closed else None


def keyring_reencrypt() -> Iterator[tuple[SealedModel, bool]]:
    """Moves each secret to the active key, one commit a row. Yields the row, and whether it could be opened."""
    keyring = keyring_load()
    for row in _sealed_rows():
        if row.is_locked(keyring):
            yield row, False
        elif row.keyring_version != keyring.active_version:
            # Matching the nonce leaves alone a secret that someone replaced since it was read.
            unchanged = type(row)._default_manager.filter(pk=row.pk, nonce=row.nonce)
            row.seal(row.unseal(keyring), keyring)
            if unchanged.update(**{name: getattr(row, name) for name in row.SECRET_FIELDS}):
                yield row, True
