"""What can be wrong with a recording: each check says what it saw and what was done."""
