"""Training and validation of the multimodal classifiers."""
