"""Building blocks on bare arrays: records, targets, the scoring kernel and least squares."""
