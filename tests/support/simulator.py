"""Fixtures for the provider simulator."""
