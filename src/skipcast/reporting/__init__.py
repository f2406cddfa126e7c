"""Reports on many episodes or recordings: advertiser airplay and ad statistics."""
