"""One module for each kind of Dataset, named after the kind, that defines `summarize`."""
