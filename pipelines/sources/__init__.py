"""Finding, listing, naming and hashing videos."""
