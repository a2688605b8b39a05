"""The API that agents ask before they spend. It speaks the protocol of the published SDKs."""
