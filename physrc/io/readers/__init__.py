"""One module for each file format. Each has a `read` that returns named channels."""
