"""Skipcast: a podcast proxy that serves episodes without their ads."""
