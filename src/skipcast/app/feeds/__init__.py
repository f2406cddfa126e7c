"""Polls publishers' feeds and renders listeners' feeds."""
