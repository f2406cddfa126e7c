"""Evaluates a text model against labels, and calibrates it."""
