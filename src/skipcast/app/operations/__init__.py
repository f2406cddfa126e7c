"""Alerts, backup and restore."""
