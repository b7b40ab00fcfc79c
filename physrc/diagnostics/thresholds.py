"""The tuned numbers of the checks. tests/diagnostics holds a case that needs each."""

# The input

# Probability of calling independent steps correlated, which would cost a slower and blunter search.
FALSE_CORRELATION = 1e-4
# Share of the variance by which two passes of a measured loop may differ: for a smooth drive, which nearly
# meets itself by accident, and for a white one, which does not.
LOOP_MISMATCH = (0.02, 0.2)
# Share of the power in the strongest few frequencies above which the input is a sine or two.
TONAL_SHARE = 0.99
# Share of the power in the slowest few frequencies above which any drift would pass for a response.
SLOW_SHARE = 0.999
# Share of the amplitude that a wave must swing for a crossing to count, so that noise makes none.
HYSTERESIS = 0.4
# Share of a periodic wave's variance that its phase explains. A wave that carries data falls short.
PERIODIC_SHARE = 0.95
# Correlation between an innovation and those that followed similar pasts, above which the input
# follows a rule that a device could learn.
PREDICTABLE_CORRELATION = 0.15

# Wild input samples

# Times further from the median than every other sample. A rare outer level of a coded input is nearer.
OUTLIER_RATIO = 4
# Times the gap that the tail below predicts. A power-law tail leaves such a gap once in 10,000 records.
OUTLIER_GAP = 12
# Samples. Up to so many are no drive, even if the states jump too. More are pulses if the states answer.
MAX_LONE_OUTLIERS = 3

# Timing

# Probability of seeing a response, at any lag, where there is none.
FALSE_RESPONSE = 1e-4
# Share of the strongest delay's energy that inputs still to come must hold for the states to be early.
# Anything less is crosstalk, and moving the input for it would put every task a step off.
EARLY_ENERGY = 0.2
# Share of the strongest delay's energy at which early states begin to respond.
ONSET_ENERGY = 0.01
# Times that a first response must exceed what the step before could hide, to be an edge and not a slope.
SHARP_EDGE = 10
# Steps. A response that fades in may begin so long before it can be seen, so a shorter lag needs an edge.
FADE_IN_STEPS = 8
# Share of a correlated input's coming innovation that early states must hold. A device in step holds some,
# since it saw the drive without the noise of its measurement.
EARLY_INNOVATION_SHARE = 0.5

# Nodes

# Variance by which the standardised values of two copies may differ, beyond their rounding.
COPY_MISMATCH = 1e-10
# Share of the typical node's variance below which a node without signal is a loose contact. A louder one
# is part of the device's noise.
QUIET_SHARE = 1e-3
# Share of a quiet node's variance that the input, or the other nodes, must explain for it to be of use.
USEFUL_SHARE = 0.02
# Share of missing values, beyond twice the typical node's, at which a node costs more rows than it is worth.
MISSING_SHARE = 0.25

# Washout

# Times the residual power of any later stretch. A start that stands out less is drift, and stays in.
TRANSIENT_POWER = 7

# Replays

# Steps. An input with fewer distinct ones is a wave or a code that is played over and over, and stays whole.
MIN_DISTINCT_STEPS = 200
# Share by which the copies' differences may exceed their later level and count as settled.
SETTLED_EXCESS = 0.05
# Share of the differences' greatest power below which a device without noise has settled too.
SETTLED_FLOOR = 1e-12
# Times the steps that the differences were seen to fall for: a memory fades on, unseen, below the noise.
MEMORY_MARGIN = 1.25
# Share of the replayed steps that must remain. A fall that ends with the stretch has not been seen to end.
MIN_SETTLED_SHARE = 0.25
# Share of the differences that may last through a stretch. More could move the floor by 0.5 dB.
LASTING_SHARE = 0.08
# Times what white noise seems to hold of that by chance. Briefly correlated noise seems to hold more.
LASTING_CHANCE = 4
# Standard error of the differences' power, as a share of it, beyond which a few bursts decide it.
MAX_REPLAY_ERROR = 0.25
# Steps of memory from which, and excess kurtosis above which, the differences are taken for a chaotic
# device's. Shot noise and flipping bits have heavy tails too, but are forgotten at once.
CHAOTIC_MEMORY = 12
HEAVY_TAIL = 0.5
