"""Readers and writers of transcript, label and CSV files."""
