"""Builds and resolves each listener's edition of an episode."""
