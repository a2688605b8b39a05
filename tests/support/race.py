import asyncio

import aiohttp


def race(key, calls):
    """POSTs every (url, body) at once, each on its own connection. Gives (status, JSON or text) for each."""

    async def post(session, url, body):
        async with session.post(url, json=body) as response:
            is_json = response.content_type == "application/json"
            return response.status, await (response.json() if is_json else response.text())

    async def post_all():
        connector = aiohttp.TCPConnector(limit=500)
        async with aiohttp.ClientSession(connector=connector, headers={"Authorization": f"Bearer {key}"}) as session:
            return await asyncio.gather(*(post(session, url, body) for url, body in calls))

    return asyncio.run(post_all())
