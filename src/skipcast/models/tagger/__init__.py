"""Classifies each sentence as show or as a kind of ad."""
