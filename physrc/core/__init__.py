"""What every stage shares: the recording, errors, stamps and safe writing."""
