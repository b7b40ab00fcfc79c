"""The tuned numbers of folding, each with its unit and its reason.

tests/preprocessing/test_folding_thresholds.py switches each one off, and shows a case that then goes wrong.
"""

import numpy as np

# --- Slots and their weights ---

# Share of a slot. Left to settle by default: enough for an edge whose time constant is a tenth of a slot.
GUARD = 0.25
# Share of a slot, and at most a tenth of a sample. A clock's error must not cost the average a sample.
SLOT_ALLOWANCE = 0.003
# Samples. Windows that keep their phase this well need no interpolation.
STEADY_PHASE = 0.02
# Steps. Fewer cannot be split into halves that confirm a correction.
MIN_FITTED_STEPS = 16
# Rounds. Each correction uncovers weaker modes.
EQUALISING_ROUNDS = 4
# Share of the modes' variance. A round that removes less is the last, which saves time.
MIN_ROUND_GAIN = 0.1
# Share of the variance between repeats. A smaller gain is not worth a correction.
MIN_REPEAT_GAIN = 0.05
# Standard errors. A correction must help the steps that it was not fitted on by this much.
CORRECTION_SIGMAS = 3
# Slots. So many at a step's end lose enough of their weights to need corrections of their own.
CUT_SLOTS = 2
# Channels. Up to so many each has its own cable, and so its own lag. More are the pixels of one detector.
MAX_DETECTORS = 8

# --- The clock ---

# Share of a step. Far wider than any pair of crystals, so that a rounded samples_per_step locks too.
RATE_RANGE = 2e-3
# Share of a step. The most by which two instruments with crystals of their own differ.
CLOCK_TOLERANCE = 1e-4
# Steps. A trace over which the clocks could drift further is refused unless they can be measured.
MAX_DRIFT = 0.25
# Samples over the trace. Less is the measurement's own error.
NEGLIGIBLE_DRIFT = 0.05
# Samples over the trace. The same, where a trace as long as its input suggests that there is one clock.
SHARED_CLOCK_DRIFT = 0.5
# Share of a step, and at least half a sample. A step that the trace cuts by less counts as whole.
SLIVER = 0.02
# Share of the most active span's changes. Spans above it hold no idle time.
ACTIVE = 0.9
# Samples a slot, and at least eight slots a step. Thinning to so many lifts slow edges out of the noise.
CHANGES_PER_SLOT = 8
# Noise gives n harmonics a power of n ± √n. A rhythm needs these multiples of n, √n and 1.
RHYTHM_MARGIN = (1.1, 6, 12)
# Steps. The shortest piece of a trace in which the phase of the rhythm is measured.
PIECE_STEPS = 24
# Pieces. Enough to follow wander, and to keep the drift between neighbours below a slot.
MAX_PIECES = 96
# Share of the strongest pieces' rhythm. A weaker piece is idle, and its phase is noise.
IDLE_PIECE = 0.4
# Samples. Sharp edges move by one sample as the clock drifts, and more is a jump.
JUMP_SAMPLES = 1.3
# Correlation. Only pieces whose rhythms are this alike can show a jump.
SAME_RHYTHM = 0.85
# Share of the best match. A drive's rhythm that matches less where it stood has jumped.
DRIVE_JUMP = 0.65
# The same for a response, which has edges in every slot and so is less sure of its place.
RESPONSE_JUMP = 0.2
# Samples, after thinning. Sharp edges jump by whole samples about the true line.
MIN_WANDER = 0.6
# Standard deviations of the scatter between pieces. Less is not wander.
WANDER_SIGMAS = 8

# --- Repeats ---

# Correlation. Drives that agree less played different inputs.
MIN_DRIVE_CORRELATION = 0.6
# Standard errors. Two responses that agree less are not aligned.
REPEAT_SIGMAS = 8
# Correlation. This much aligns repeats however few their steps.
SURE_CORRELATION = 0.8
# Pieces in which the offset is measured. Their scatter gives its error.
REPEAT_PIECES = 16
# Share of the strongest piece's weight. A weaker piece is idle, and its offset is noise.
IDLE_REPEAT_PIECE = 0.3
# Standard errors. Pieces overlap, so a drift between repeats must stand this far out.
REPEAT_DRIFT_SIGMAS = 10
# Standard errors. A fraction of a sample that stands out less is dropped, which saves interpolating.
REPEAT_FRACTION_SIGMAS = 5
# Samples. A larger fraction is always kept.
SURE_FRACTION = 0.1
# Cycles a sample. Sharp edges alias onto higher frequencies, and bend the phase there.
PHASE_BAND = 1 / 8

# --- Outliers in the input ---

# Share of the samples at each end that the input's range leaves out: two steps in a hundred.
OUTLIER_QUANTILE = 0.02
# Ranges. A sample further outside is wild; a Gaussian would need 14 standard deviations.
OUTLIER_RANGES = 3
# Steps, plus the share below. More than that are the stimulus itself.
MAX_OUTLIER_STEPS = 4
# Share of the steps.
MAX_OUTLIER_SHARE = 0.002

# --- The recorded drive ---

# Spans of the steps' swings. Larger deviations are left out when the boundary is sought.
GLITCH_SPANS = 2
# Spans. A step that swings further is left out when the mask is estimated.
GLITCH_STEP_SPANS = 5
# Values at each end that a span leaves out.
MAX_GLITCHES = 3
# Share of a slot's mean energy. A slot with less could belong to either step.
ZERO_WEIGHT = 0.05
# Slots. A boundary that fits over a longer span has zero weights beside it.
VAGUE_BOUNDARY = 0.6
# Shares of the strongest sample. With no mask, all of a step exceeds the first and 80% the second.
FLAT_DRIVE = (0.3, 0.85)
# Share of an unmasked edge's height over which its centre is taken.
EDGE_DEPTH = 0.8
# Share of a step's energy. A given mask that explains less does not place the boundary.
MIN_MASK_FIT = 0.5
# Share of the largest weight. Weights that differ by less are the settling of an unmasked drive.
FLAT_MASK = 0.15
# Cosine. A drive that agrees less with the given mask was made with another.
MIN_MASK_AGREEMENT = 0.7
# Share of the largest weight. Weights must differ by this much to tell the offset from the input.
SIGNED_MASK = 0.5
# Share of a slot's variance that a direction of the drive must hold to be a channel, and not noise or a leak.
CHANNEL_SHARE = 0.1
# Upper quartiles of the steps' squared errors. A step with more, plus the share below, is disturbed.
MISFIT_ERRORS = 12
# Share of the drive's variance. Soft edges leave this much in a drive with no noise.
MISFIT_SHARE = 0.05
# Share of the steps. With more disturbed, the steps are cut in the wrong places.
MAX_MISFITS = 0.1
# Share of the first input's variance. A second one this strong means steps cut in the wrong places.
SECOND_INPUT = 0.15
# Standard deviations of the input's noise, plus the share below, within which an idle drive stays.
IDLE_SIGMAS = 9
# Share of the input's span: a digitiser's code.
IDLE_SHARE = 3e-3
# Share of the input's span. In a noisy drive, a larger tolerance would take in other levels.
MAX_IDLE_SHARE = 0.25
# Probability. A run of one value that is less likely than this is idle time.
IDLE_P_VALUE = 1e-4
# Levels, each with ten steps or more. An input with more is continuous.
MAX_LEVELS = 32
# Share of the widest gap between sorted values. A wider gap parts two levels.
LEVEL_GAP = 0.25
# Standard deviations of the noise, plus the share below. A level that is broader is no level.
LEVEL_SIGMAS = 3
# Share of the gap between levels, for the level before that has not quite settled.
LEVEL_WIDTH = 0.02
# Shares of a step's swing. A marker's step swings less than the first, and is off by more than the second.
MARKER = (0.2, 0.3)
# Share of the steps. More flat ones are the input itself.
MAX_MARKER_SHARE = 0.1
# Shares of a step, at its start and its end, that the neighbouring steps' inputs may reach.
INNER_SLOTS = (1 / 4, 1 / 20)
# Share of the mask's energy. The input is not read from slots that hold less.
MIN_INNER_SHARE = 0.25
# Share of the largest weight. A smaller one may be noise, and does not decide the mask's sign.
CLEAR_WEIGHT = 0.2
# Share of the input's swing. An input whose mean is further from zero is taken to be positive.
CLEAR_MEAN = 0.3
# Share of the slots' mean squared error. It keeps one quiet slot from taking all the weight.
SLOT_ERROR_FLOOR = 0.02
# Ratio of variances. Cancelling the leak between slots may cost this much noise.
MAX_READER_NOISE = 12
# Slots. A step is cut into at least so many, so that their scatter gives the drive's noise.
DRIVE_SLOTS = 8
# Standard deviations of the noise, plus the share below. A larger difference is a new input value.
CHANGE_SIGMAS = 8
# Share of the input's standard deviation, for a level that is still settling.
CHANGE_SHARE = 0.1
# Changes. So many share no common spacing by accident.
MIN_CHANGES = 20

# --- Finding a known input ---

# Steps. The order of the autoregression that takes out an input's predictable part.
PAST_STEPS = 6
# Share of the input's variance. What a smooth input holds below it is lost in the response's noise.
PREWHITENING_RIDGE = 1e-4
# Standard deviation. A binary input's square holds nothing that the input does not.
MIN_SQUARE = 0.05
# Share of the input's standard deviation. With less that is new in each step, it is deterministic.
MIN_INNOVATION = 0.02
# The same share. With more, an input times a response to within a slot.
INDEPENDENT_INNOVATION = 0.5
# Steps of the past that are compared: for maps, for flows, and for patterns of a few levels.
NEIGHBOUR_DELAYS = (1, 3, 16)
# Standard errors. An input whose neighbours predict it this well is deterministic.
NEIGHBOUR_SIGMAS = 5
# Steps. One loop of a random sequence this long can time a response.
MIN_LOOP = 100
# Standard deviations above the highest match that noise gives.
MATCH_SIGMAS = 1.2
# Share of the match expected from the best loop. A weaker one was not played.
LOOP_MATCH = 0.7
# Standard deviations. The same, for a loop of which the capture holds only a few steps.
LOOP_SIGMAS = 3
# Share of the best match. Matches above it are tied, as those of a periodic input are.
TIED_MATCH = 0.9
# Steps from the best match of the input's changes, within which the input itself fits the drive.
ECHO_STEPS = np.arange(-23, 3)
# Ratio to the least misfit. Shifts within it differ only by noise.
TIED_MISFIT = 2
# Correlation. A drive that agrees less with the known input carries another.
MIN_INPUT_AGREEMENT = 0.9
# Share of the input's steps. A loop with so many in the capture becomes a repeat.
WHOLE_LOOP = 0.98
# Steps. A device's strongest response comes within so many of its first.
MAX_LATENCY = 8

# --- Edges, onset and lag ---

# Samples a slot: two, less a clock's error. With fewer, every sample lies on an edge.
MIN_EDGE_SAMPLES = 1.9
# Standard errors by which the changes at an edge exceed those between edges.
EDGE_SIGMAS = 6
# Share of the changes at an edge. The same, for a long trace, in which anything is significant.
MIN_EDGE_CONTRAST = 0.1
# Share of an edge's height. Its foot lies below this, and its top within this of the peak.
EDGE_MARGIN = 0.1
# Share of the changes at an edge. A signal that changes less between edges has come to rest.
SETTLED = 0.4
# Steps. Fewer leave no degrees of freedom once the past is fitted.
MIN_PROBE_STEPS = 26
# Standard errors above the highest correlation that noise gives in any slot.
ONSET_SIGMAS = 2.5
# Share of the strongest response. Crosstalk and a filter's tail are fainter, and are no onset.
FAINT_RESPONSE = 0.01
# Share of the strongest response. One this strong before the step begins means that the drive is late.
STRONG_RESPONSE = 0.3
# Steps after the drive within which the onset is sought.
MAX_LAG_STEPS = 4
# Share of a slot. A response this close to the drive has no cable delay.
IN_STEP = 0.15
# Slots. So many at a step's end are combined to cancel the present and show the next input.
LEAK_SLOTS = 16
# Share of the last window that is also examined by itself.
LEAK_TIP = 0.2
# Probability. A false alarm only costs a retreat of a fraction of a sample.
LEAK_P_VALUE = 1e-3
# Samples. The finest step in which slots retreat from the next input.
MIN_RETREAT = 0.25
# Share of a step, and at most a slot. A leak that comes earlier is not a matter of timing.
MAX_RETREAT = 0.25

# --- Bounds on time and memory, which a result hardly depends on ---

# Samples on which the rhythm and the boundary are measured.
EXAMINED_SAMPLES = 2**19
# Steps, slots or samples on which an average is taken.
EXAMINED_ROWS = 2**14
# Slot averages on which a response is timed.
PROBE_VALUES = 2**20
# The fewest and the most steps that those may span.
PROBE_STEPS = (200, 4000)
# Steps among which neighbours are sought.
NEIGHBOUR_STEPS = 600
# Slots in which a known input is sought.
MATCHED_COLUMNS = 25
# Neighbouring slots that are decorrelated together.
SLOT_BATCH = 32
# Points a slot at which edges are sought.
EDGE_GRID = 32
# Points a sample at which rhythms are compared.
OVERSAMPLING = 16
