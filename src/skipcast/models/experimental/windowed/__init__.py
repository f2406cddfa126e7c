"""Scorers that classify each fixed-length window independently as ad or show: RadIA, and Wolf's naive Bayes."""
