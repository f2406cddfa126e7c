"""Inbound HTTP: authentication, URLs, request limits and byte ranges."""
