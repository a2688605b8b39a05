"""Reads the Connect page as someone who presses its copy buttons."""

import html
import re


def copied(operator, profile_id):
    """Each client's snippets, by the client's name."""
    page = operator.http.get("/dashboard/connect", params={"profile": profile_id}).text
    clients = re.findall(r'<article class="client" aria-label="(.*?)">(.*?)</article>', page, re.DOTALL)
    return {name: [html.unescape(code) for code in re.findall(r'data-copy="([^"]*)"', body)] for name, body in clients}
