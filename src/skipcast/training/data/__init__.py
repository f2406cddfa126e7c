"""Labelled corpora, and augmentation of their text."""
