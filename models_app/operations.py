"""The ten file and search operations that a profile can allow, and the wizard's presets."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

Operation = Literal[
    "files_list",
    "files_read",
    "files_write",
    "files_apply_patch",
    "files_delete",
    "files_move",
    "files_mkdir",
    "grep_search",
    "symbols_search",
    "symbols_references",
]
OPERATIONS: tuple[str, ...] = get_args(Operation)
READ_ONLY = frozenset({"files_list", "files_read", "grep_search", "symbols_search", "symbols_references"})
CODE_EDITING = READ_ONLY | {"files_write", "files_apply_patch", "files_move", "files_mkdir"}
# Stands for `allowShell` wherever permissions are compared or listed.
SHELL = "shell"


@dataclass(frozen=True)
class Preset:
    label: str
    help: str
    permissions: frozenset[str]


PRESETS = {
    "read-only": Preset("Read only", "Lists, reads and searches files.", READ_ONLY),
    "code-editing": Preset("Code editing", "Also writes, patches and moves files, and makes folders.", CODE_EDITING),
    "coding-agent": Preset(
        "Coding agent",
        "Also deletes files and runs shell commands, as Claude Code, Codex and OpenCode expect.",
        frozenset({*OPERATIONS, SHELL}),
    ),
}


def in_order(permissions: Iterable[str]) -> list[str]:
    chosen = set(permissions)
    return [name for name in (*OPERATIONS, SHELL) if name in chosen]


@dataclass(frozen=True)
class PermissionChange:
    added: list[str]
    removed: list[str]
    kept: list[str]

    @property
    def to_acknowledge(self) -> list[str]:
        """What is newly allowed and can change files."""
        return [name for name in self.added if name not in READ_ONLY]


def permission_change(before: frozenset[str], after: frozenset[str]) -> PermissionChange:
    return PermissionChange(in_order(after - before), in_order(before - after), in_order(before & after))
