"""Each module turns one kind of evidence into Checks with verdicts."""
