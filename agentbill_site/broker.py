"""Kombu's filesystem broker, kept inside the data folder and safe to read while it is written.

The stock one writes a message in place, so a worker can pick up a file that is still empty and crash on it.
"""

import time
import uuid
from functools import cached_property
from pathlib import Path
from typing import Any

from kombu.transport import filesystem
from kombu.utils.json import dumps


class Channel(filesystem.Channel):
    @cached_property
    def control_folder(self) -> Path:
        folder = Path(self.transport_options["folder"])
        folder.mkdir(exist_ok=True)
        return folder

    @property
    def data_folder_in(self) -> str:
        return str(self.control_folder)

    def _put(self, queue: str, payload: Any, **kwargs: Any) -> None:  # type: ignore[override]
        draft = self.control_folder / f"{time.time_ns()}_{uuid.uuid4()}"
        draft.write_text(dumps(payload))
        headers, ending = payload.get("headers", {}), f".{queue}.msg"
        # A task without arguments is a tick of the schedule. One is enough, however long no worker runs.
        if (headers.get("argsrepr"), headers.get("kwargsrepr")) == ("()", "{}"):
            ending = f"_{headers['task'].replace('.', '-')}{ending}"
            for earlier in self.control_folder.glob(f"*{ending}"):
                earlier.unlink(missing_ok=True)
        draft.rename(f"{draft}{ending}")


class Transport(filesystem.Transport):
    Channel = Channel
