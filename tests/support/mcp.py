"""The official MCP client, for tests that are not async."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


class Mcp:
    def __init__(self, agent, **options):
        self.agent, self.options = agent, options

    def use(self, work):
        async def connected():
            headers = {"Authorization": f"Bearer {self.agent.key}"}
            async with (
                httpx2.AsyncClient(headers=headers, timeout=60, verify=False, trust_env=False) as http,
                Client(streamable_http_client(f"{self.agent.url}/mcp", http_client=http), **self.options) as client,
            ):
                return await work(client)

        # Playwright may have an event loop in this thread.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, connected()).result()

    def call(self, tool, **arguments):
        return self.use(lambda client: client.call_tool(tool, arguments))

    def ok(self, tool, **arguments):
        result = self.call(tool, **arguments)
        assert not result.is_error, result.content
        return result.structured_content

    def refused(self, tool, **arguments):
        result = self.call(tool, **arguments)
        assert result.is_error, result.content
        return result.structured_content
