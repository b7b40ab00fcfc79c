"""The two estimators, published and joint, on bare arrays."""
