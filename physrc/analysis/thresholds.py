"""The tuned numbers that both estimators share. Each names the test that fails without it."""

# Share of the states' variance. No floor is reported below the arithmetic's own, so that a noise-free
# simulation has a finite γ. (test_a_noise_free_record_has_a_finite_floor)
LOWEST_FLOOR = 1e-14

# The probability that screening loses a target that scores exactly the threshold. It falls steeply above
# that. (test_screening_keeps_the_targets_at_the_threshold)
LOST_AT_THRESHOLD = 1e-4
