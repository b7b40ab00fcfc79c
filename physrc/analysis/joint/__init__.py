"""The joint estimator, on bare arrays: one fit of the states to all the targets that matter."""
