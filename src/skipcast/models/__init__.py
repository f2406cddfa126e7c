"""Inference: the models that detect ads in text and audio."""
