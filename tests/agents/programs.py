"""The real Claude Code, Codex and OpenCode, set up with nothing but what the Connect page gives."""

import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

INSTALLED = Path(__file__).parents[2] / ".agents" / "node_modules" / ".bin"
NOTE = "marker-42"
QUIET = dict.fromkeys(
    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "OPENCODE_DISABLE_MODELS_FETCH", "OPENCODE_DISABLE_AUTOUPDATE"), "1"
)


@dataclass(frozen=True)
class Program:
    name: str
    agent_id: str
    # What to choose in the wizard.
    provider: str
    api_mode: str
    model: str
    # Where the page says to save its first snippet, and what makes the page's command do one task and exit.
    config: str
    one_task: str
    read_tool: str
    read_arguments: Callable[[str], dict]
    # Each was judged by its description to be unable to change a file. Subagents come through the gateway too.
    harmless_tools: str

    def run(self, snippets, key, home):
        project = home / "project"
        project.mkdir(parents=True)
        (project / "note.txt").write_text(f"{NOTE}\n")
        if self.config:
            (home / self.config).parent.mkdir(exist_ok=True)
            (home / self.config).write_text(snippets[0])
        path = f"{INSTALLED}:{Path(shutil.which('node')).parent}:/usr/bin:/bin"
        return subprocess.run(
            ["sh", "-c", f"{snippets[-1]} {self.one_task} 'Read note.txt'"],
            env={"HOME": str(home), "PATH": path, "AGENTBILL_API_KEY": key, **QUIET},
            cwd=project,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=180,
        )


PROGRAMS = [
    Program(
        name="Claude Code",
        agent_id="claude-code",
        provider="anthropic",
        api_mode="messages",
        model="claude sonnet 4.6",
        config="",
        one_task="-p",
        read_tool="Read",
        read_arguments=lambda path: {"file_path": path},
        harmless_tools="Agent DeferredToolPlaceholder ListAgents Read ReportFindings ScheduleWakeup Skill ToolSearch"
        " Workflow",
    ),
    Program(
        name="Codex",
        agent_id="codex",
        provider="openai",
        api_mode="responses",
        model="gpt sim mini",
        config=".codex/config.toml",
        one_task="exec --skip-git-repo-check",
        read_tool="exec_command",
        read_arguments=lambda path: {"cmd": f"cat {path}"},
        harmless_tools="close_agent create_goal get_goal list_agent_models request_user_input resume_agent send_input"
        " spawn_agent update_goal view_image wait_agent",
    ),
    Program(
        name="OpenCode",
        agent_id="opencode",
        provider="deepseek",
        api_mode="chat-completions",
        model="deepseek sim",
        config="project/opencode.json",
        one_task="run",
        read_tool="read",
        read_arguments=lambda path: {"filePath": path},
        harmless_tools="glob grep read skill task todowrite webfetch",
    ),
]
