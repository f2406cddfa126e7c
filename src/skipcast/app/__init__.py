"""The web process: feeds, audio, REST, polling and downloads. The only writer of the database."""
