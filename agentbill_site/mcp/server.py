"""The protocol, through the official package. Nothing outlives a request, so any process can answer the next."""

from importlib.metadata import version
from typing import Any

import mcp_types as types
import msgspec
from mcp import MCPError
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Receive, Scope, Send

from accounts.json_input import MAX_BODY_BYTES
from agentbill_site.mcp import model_tools, run_tools
from agentbill_site.mcp.tools import ToolCall
from budgets.ceiling_api.endpoint import Request, problem_reply

TOOLS = {tool.name: tool for tool in (*run_tools.TOOLS, *model_tools.TOOLS)}
INSTRUCTIONS = (
    "AgentBill caps what agents spend. Call preflight before work that costs something, and record after it. "
    "If preflight refuses, stop or ask_for_more. Amounts named micros are millionths of a US dollar."
)


async def list_tools(context: ServerRequestContext[Any], params: Any) -> types.ListToolsResult:
    return types.ListToolsResult(
        tools=[
            types.Tool(
                name=tool.name,
                description=tool.description,
                input_schema=tool.schema,
                annotations=types.ToolAnnotations(read_only_hint=tool.is_read_only),
            )
            for tool in TOOLS.values()
        ]
    )


async def call_tool(context: ServerRequestContext[Any], params: types.CallToolRequestParams) -> types.CallToolResult:
    if params.name not in TOOLS:
        raise MCPError(types.INVALID_PARAMS, f"There is no tool named {params.name[:100]!r}.")
    assert context.request
    call = ToolCall(Request(context.request.scope, context.request.receive), params.arguments or {})
    try:
        result = await call.as_caller(lambda identity: TOOLS[params.name].run(call, identity))
    except Exception as error:
        result = problem_reply(error).body
        result["error"] = result["error"].upper()
    text = msgspec.json.encode(result)
    return types.CallToolResult(
        content=[types.TextContent(type="text", text=text.decode())],
        structured_content=msgspec.json.decode(text),
        is_error="error" in result or result.get("approved") is False,
    )


server = Server(
    "agentbill",
    version=version("agentbill-server"),
    instructions=INSTRUCTIONS,
    on_list_tools=list_tools,
    on_call_tool=call_tool,
)


async def answer(scope: Scope, receive: Receive, send: Send) -> None:
    manager = StreamableHTTPSessionManager(
        server, json_response=True, stateless=True, max_request_body_size=MAX_BODY_BYTES
    )
    async with manager.run():
        await manager.handle_request(scope, receive, send)
