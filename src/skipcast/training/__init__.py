"""Offline code that trains, calibrates and evaluates models. Only `cli` imports it."""
