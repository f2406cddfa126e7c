"""MP3 editing and audio decoding."""
