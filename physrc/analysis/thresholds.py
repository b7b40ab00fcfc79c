"""The tuned numbers that both estimators share. Each names the test that fails without it."""

# Share of the states' variance. No floor is reported below the arithmetic's own, so that a noise-free
# simulation has a finite γ. (test_a_noise_free_record_has_a_finite_floor)
LOWEST_FLOOR = 1e-14

# The probability that screening loses a target that scores exactly the threshold. It falls steeply above
# that. (test_screening_keeps_the_targets_at_the_threshold)
LOST_AT_THRESHOLD = 1e-4

# Eigenvalue of the residual's correlation. Below it, the weakest mode of nodes that were smoothed across one
# another is rounding error, and only nodes that correlate less than this are read for it.
# (test_smoothed_spectra_have_a_real_floor)
SMOOTHED_EIGENVALUE = 1e-6
APART_CORRELATION = 0.2

# ---- Whether the residual is noise. A test sees only part of a missed response, and each gain is the most
# that was needed to cover the whole of it on simulated devices.

# × the weak targets: 0.7 times as much again lies beyond them. (test_the_ranges_close_on_noise)
FAINT_GAIN = 1.7

# × the null errors of the weak targets above degree 5: what lies beyond is at least this much.
# (test_the_ranges_close_on_noise)
UNSEEN_ERRORS = 16

# Share of the residual at which that stops: a response so strong would have shown clearly.
# (test_one_noisy_remainder_does_not_open_the_range)
MAX_UNSEEN_SHARE = 0.08

# × the correlation between nearest input histories, which are never the same; and × the share of a node's
# residual that its fitted level explains. (test_each_trace_of_a_response_opens_the_range)
LIKENESS_GAIN = 10
LEVEL_GAIN = 30

# Share of the capacity that the weak targets leave in the residual. Where the other tests leave less, their
# gains are too rough to go by, and only the lines are shown to be noise. (test_the_ranges_hold_the_truth)
MIN_SHOWN_SHARE = 0.75

# A smooth response shows in the nodes' levels too, by up to this share of the weak targets, which already
# allow for it. Then, in standard errors, the evidence that a test needs over all nodes and on one; and the
# probability that a white residual is called coloured. (test_the_ranges_close_on_noise)
LEVEL_SHARE_OF_FAINT = 0.1
EVIDENCE = 3.5
NODE_EVIDENCE = 5
FALSE_COLOUR = 1e-3

# Share of a node's residual. One node that shows less is smooth, and counts only with the others.
# (test_a_faint_curve_on_one_node_leaves_the_range_closed)
MIN_NODE_SHARE = 0.03

# `missed_response` needs at least this much capacity to be in doubt, or a floor of at least this share of the
# variance: a lower one is a noise-free simulation's. (test_only_an_open_range_is_a_finding)
OPEN_CAPACITY = 0.1
MIN_NOTABLE_FLOOR = 1e-10

# A response is slow if it keeps this correlation over this many steps. (test_slow_memory_is_told_from_drift,
# test_a_short_memory_does_not_explain_wander)
SLOW_CORRELATION = 0.25
SLOW_LAG = 8

# Weak targets of a degree that a slow missed response is taken to lie in, for each step that it lasts.
# (test_a_slow_missed_response_widens_the_errors)
UNSEEN_TARGETS = 256

# ---- Nodes

# A node dominates a degree if its loss costs this share of it, and this many times any other node's. In a
# quiet device the weakest degree needs every node, which singles out none.
# (test_nodes_that_are_all_needed_do_not_dominate)
DOMINANT_SHARE = 0.5
DOMINANT_RATIO = 3

# A node may be needed only to cancel what else another holds. It then carries less than this share of what
# that one does of the degree, and is no rival. (test_a_node_that_holds_a_degree_is_named)
MIN_CARRIED = 0.02

# A direction's variance in part of the record is taken to be at least this share of that in the whole.
# (test_any_small_untidy_record_gives_a_bounded_result_or_a_refusal)
MIN_FOLD_VARIANCE = 0.2

# In standard deviations, for a trend in the coefficients. (test_a_steady_device_does_not_change)
CHANGE_EVIDENCE = 4.5
