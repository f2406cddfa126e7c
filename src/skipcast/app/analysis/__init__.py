"""Schedules analysis jobs and stores their results."""
