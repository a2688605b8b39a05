"""The five-step profile wizard."""
