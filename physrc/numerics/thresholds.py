"""The tuned numbers of the numerics. Each names the test that fails without it.

Sizes of blocks and batches change only the speed, and stay beside their code.
"""

# Kolmogorov–Smirnov distance × √n that a uniform sample exceeds once in 1,000. Beyond it the input gets the
# polynomials of its own histogram. (test_an_input_gets_the_polynomials_of_its_distribution)
UNIFORM_DISTANCE = 1.95

# Distinct values ÷ √n. A few evenly spaced levels pass that test too, but Legendre polynomials are not
# orthonormal on them. (test_an_input_gets_the_polynomials_of_its_distribution)
MIN_UNIFORM_LEVELS = 4

# In mean spacings between sorted values. A uniform input whose ends lie this near ±1 is taken to span exactly
# that, so that its targets are the literature's. (test_an_input_over_the_usual_range_gets_the_usual_targets)
UNIT_RANGE_SPACINGS = 10

# In standard deviations of the input. A polynomial that the lower ones reproduce this closely would describe
# only the rounding of the input's levels. (test_an_input_gets_the_polynomials_of_its_distribution)
MIN_POLYNOMIAL_NORM = 1e-6

# The probability that a search reports any false target. (test_pure_noise_has_no_capacity_but_upper_limits)
FALSE_DISCOVERY = 0.002

# Variance of a whitened mode. Below it lies float32's own error, in which no target is sought.
# (test_no_target_is_sought_in_rounding_error)
ARITHMETIC_FLOOR = 1e-10

# A test on few directions finds a faint response that the noise of all the others would bury. These are a
# share of the states' modes and a number of the residual's.
# (test_a_faint_response_is_sought_in_few_directions)
STRONGEST_STATE_SHARE = 0.25
STRONGEST_RESIDUAL_MODES = 3

# Shares of the diagonal. Rounding can make the Gram matrix of nearly dependent targets indefinite, and the
# first of these that cures it is added. (test_dependent_targets_still_have_a_solution)
RIDGES = (0, 1e-13, 1e-10, 1e-6)

# Share of the strongest mode's amplitude. Weaker modes are the error of float64 sums.
# (test_modes_count_down_to_the_rank_cut)
RANK_CUT = 1e-10

# Share of the strongest variance. A covariance squares the condition number, so weaker modes are resolved by
# a second pass over the rows. (test_modes_count_down_to_the_rank_cut)
RESOLVED_VARIANCE = 1e-8

# Share of the strongest variance, among series that were white over a larger set of rows. A weaker direction
# moved only in the other rows. (test_a_direction_that_never_moves_is_no_axis)
MIN_AXIS_VARIANCE = 1e-9

# Stretches of the input that recur. Mismatches are in units of what is new in each step.

# Probability of taking a chance match for a replay, as an input of few levels has many short ones.
FALSE_STRETCH = 1e-3
# Mean square by which two copies of a measured drive may differ, and the most for any one step.
STRETCH_MISMATCH = 0.04
STRETCH_STEP_MISMATCH = 0.9
# Chance meets that mean square as often as it keeps every step within this distance.
STRETCH_REACH = 0.4
# Times the copies' usual mismatch at which a step is another one.
STRETCH_SIGMAS = 5
