"""From the raw trace of a time-multiplexed reservoir to one row for each step."""
