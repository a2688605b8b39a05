"""Removes from a request the tools that its run may not use, and those that the provider would run and bill."""

import re
from typing import Any, NamedTuple

from msgspec import Raw

from gateway import parts
from gateway.body import Body, decode, encode
from models_app.operations import OPERATIONS, SHELL

# Each permission, and the tools of Claude Code, Codex and OpenCode that need it. A tool with any other name passes.
AGENT_TOOLS = {
    "files_list": "Glob LS  list_dir  glob list",
    "files_read": "Read NotebookRead  read_file view_image  read",
    "files_write": "Write CronCreate CronDelete  write",
    "files_apply_patch": "Edit MultiEdit NotebookEdit  apply_patch  edit multiedit patch",
    "grep_search": "Grep  grep_files  grep",
    "symbols_search": "LSP  lsp",
    SHELL: "Bash BashOutput KillShell PowerShell Monitor REPL EnterWorktree ExitWorktree"
    "  shell shell_command local_shell container.exec exec exec_command unified_exec write_stdin js_repl"
    "  bash batch",
}
PERMISSION_BY_NAME = {name: name for name in OPERATIONS} | {
    name: permission for permission, names in AGENT_TOOLS.items() for name in names.split()
}
# Tools that a provider defines and the client runs, by type without its date.
PERMISSION_BY_TYPE = {
    **dict.fromkeys(("bash", "shell", "local_shell", "browser_toolset"), SHELL),
    **dict.fromkeys(("computer", "computer_toolset", "computer_use_preview"), SHELL),
    **dict.fromkeys(("text_editor", "memory"), "files_write"),
    "apply_patch": "files_apply_patch",
}
CALLER_DEFINED = ("", "function", "custom")
DATE = re.compile(r"_[0-9]{8}$")


class Allowed(NamedTuple):
    permissions: frozenset[str]
    hosted_tools: bool


def undated(kind: str) -> str:
    return DATE.sub("", kind)


class ToolFilter:
    def __init__(self, body: Body, allowed: Allowed) -> None:
        self.body = body
        self.allowed = allowed
        # Whether the provider may add to the prompt the long definition of one of its own tools.
        self.built_in_tools = 0
        self.removals, self.last_removed = 0, ""

    def keeps_hosted(self, label: str) -> bool:
        if self.allowed.hosted_tools:
            self.body.hosted_tools.append(label)
        return self._permits(None if self.allowed.hosted_tools else "an allowance", label)

    def _permits(self, permission: str | None, label: str) -> bool:
        if permission is None or permission in self.allowed.permissions:
            return True
        self.body.drop(label)
        self.removals, self.last_removed = self.removals + 1, label
        return False

    def _keeps_named(self, name: str) -> bool:
        # An MCP server's tool arrives as mcp__server__files_write.
        own_name = name.rpartition("__")[2]
        return self._permits(own_name if own_name in OPERATIONS else PERMISSION_BY_NAME.get(name), name)

    def _keeps(self, tool: Any) -> bool:
        """A namespace is filtered in place."""
        if type(tool) is not dict:
            return True
        kind, name = parts.kind_and_name(tool)
        if kind in CALLER_DEFINED:
            return self._keeps_named(name)
        if kind == "namespace":
            return self._filter_inside(tool)
        if kind == "tool_search" and tool.get("execution") == "client":
            return True
        environment = tool.get("environment")
        is_remote = type(environment) is dict and environment.get("type") != "local"
        permission = None if is_remote else PERMISSION_BY_TYPE.get(undated(kind))
        kept = self._permits(permission, name or kind) if permission else self.keeps_hosted(name or kind)
        self.built_in_tools += kept
        return kept

    def _filter_inside(self, holder: dict[str, Any]) -> bool:
        if type(holder.get("tools")) is not list:
            return True
        holder["tools"] = [tool for tool in holder["tools"] if self._keeps(tool)]
        return bool(holder["tools"])

    def filter_list(self, field: str) -> None:
        kept = []
        for raw in self.body.items(field):
            part = parts.part_of(raw)
            if part.kind in CALLER_DEFINED:
                kept += [raw] if self._keeps_named(part.name) else []
            elif self._keeps(tool := decode(raw)):
                kept.append(Raw(encode(tool)))
        self.body.set(field, kept)

    def filter_item(self, raw: Raw) -> Raw | None:
        """A conversation can declare tools of its own, and refer to those that were removed."""
        item, before = decode(raw), self.removals
        has_tools = self._filter_inside(item)
        self._filter_blocks(item, 0)
        if not has_tools and item.get("type") == "additional_tools":
            return None
        return raw if self.removals == before else Raw(encode(item))

    def _filter_blocks(self, holder: dict[str, Any], depth: int) -> None:
        blocks = holder.get("content")
        for index, block in enumerate(blocks if type(blocks) is list and depth < parts.MAX_BLOCK_DEPTH else []):
            if type(block) is not dict:
                continue
            if self._keeps_block(block):
                self._filter_blocks(block, depth + 1)
            else:
                note = {"type": "text", "text": f"The tool {self.last_removed} is not available."}
                holder["content"][index] = note | {
                    field: block[field] for field in ("cache_control",) if field in block
                }

    def _keeps_block(self, block: dict[str, Any]) -> bool:
        if block.get("type") == "tool_reference":
            name = str(block.get("tool_name") or block.get("name"))
        elif block.get("type") in ("tool_addition", "tool_removal") and type(tool := block.get("tool")) is dict:
            if "definition" in tool:
                return self._keeps(tool["definition"])
            if tool.get("type") != "tool_reference":
                return self.keeps_hosted("mcp_servers")
            name = str(tool.get("name"))
        else:
            return True
        return self._permits("never" if name in self.body.dropped else None, name) and self._keeps_named(name)

    def repair_choice(self, has_tools: bool) -> None:
        """Providers refuse a choice among tools that are not there."""
        for field in ("tool_choice", "function_call"):
            choice = self.body.value(field)
            if not has_tools or (type(choice) is dict and not self._repair(choice)):
                choice = None
            self.body.set(field, choice)
        if not has_tools:
            self.body.set("parallel_tool_calls", None)

    def _repair(self, choice: dict[str, Any]) -> bool:
        holder = choice["allowed_tools"] if type(choice.get("allowed_tools")) is dict else choice
        if type(holder.get("tools")) is list:
            holder["tools"] = [tool for tool in holder["tools"] if type(tool) is dict and self._repair(tool)]
            return bool(holder["tools"])
        kind, name = parts.kind_and_name(choice)
        return (name or kind) not in self.body.dropped
