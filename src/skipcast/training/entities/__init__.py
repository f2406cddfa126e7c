"""Trains and evaluates the lexicon and the two logistic regressions of `skipcast.entities`."""
