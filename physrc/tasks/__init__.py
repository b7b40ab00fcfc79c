"""Any target, or a built-in benchmark, scored mode by mode and on held-out steps."""
