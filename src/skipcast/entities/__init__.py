"""Entity recognition in noisy transcripts: fuzzy matching finds candidates, and logistic regression scores them."""
