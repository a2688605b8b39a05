"""Providers, prices, the outbound address policy and model lists."""
