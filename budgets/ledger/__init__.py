"""Runs the rules against the database: one transaction per batch of operations."""
