"""Provider credentials, model profiles and connection checks."""
