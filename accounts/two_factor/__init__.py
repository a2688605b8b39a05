"""TOTP and recovery codes, through allauth.mfa."""
