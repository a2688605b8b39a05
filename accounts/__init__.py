"""Accounts, members, API keys and the audit log, and what every page and route shares."""
