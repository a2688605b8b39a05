"""Delivers the outbox of alerts to the channels that an account has set up."""
