"""What the targets leave unexplained: its structure, its sources, and a fit that allows for them."""
