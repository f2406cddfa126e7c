"""Trains the tagger. Needs the `train` extra."""
