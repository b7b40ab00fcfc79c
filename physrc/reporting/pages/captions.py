"""The title of each figure of a result, and how to read it, under the name of the function that draws it."""

CAPTIONS = {
    "capacity": (
        "Capacity by degree",
        "Degree 1 is recall of past inputs; higher degrees are their powers and products. A capacity of 1 "
        "is one such function, read perfectly.",
    ),
    "memory": (
        "Memory",
        "1 is perfect recall of the input that many steps ago, for each input channel. A delay that was not "
        "detected is drawn at 0.",
    ),
    "snr": (
        "Signal over noise",
        "The energy of each degree over that of the noise in all nodes. Below 0 dB a degree is faint, which "
        "does not mean lost: its measured capacity says what survives.",
    ),
    "noise_aware_capacity": (
        "The noise-aware index",
        "Pale bars are each degree's share, C̄_d. Solid ones are C̄_d^γ, the share times γ_d / (1 + γ_d): "
        "an index that marks faint degrees, and no forecast.",
    ),
    "forecast": (
        "Averaging",
        "Dots were measured; curves are the forecast for the average of several plays of one input, with "
        "one standard error. A flat curve will not gain from less noise.",
    ),
    "capacity_by_nodes": (
        "Reading more nodes",
        "The capacity from a random choice of so many nodes. The dotted line is the bound, 1 for each node. "
        "If the stack still climbs at the right, more nodes will help.",
    ),
    "spectrum": (
        "The mode spectrum",
        "Modes are the independent patterns in which the nodes move, strongest first. The dashed line is "
        "the noise floor, shared evenly among them.",
    ),
    "mode_shapes": (
        "Mode shapes",
        "How much each node takes part in the strongest modes, and with which sign.",
    ),
    "mode_usage": (
        "Mode usage",
        "Each mode can hold a capacity of 1. Colours show which degrees fill it; the white above is "
        "unexplained.",
    ),
    "degree_energy": (
        "Energy by mode and degree",
        "Usage times each mode's energy, whose whole is grey. The axis is logarithmic, with the highest "
        "degree at the bottom: read the heights, not the areas.",
    ),
    "mode_scores": (
        "Where the memory lies",
        "Dark cells are the modes that recall the input of each delay. Older inputs tend to lie in weaker "
        "modes.",
    ),
    "cumulative_scores": (
        "Cumulative scores",
        "Recall of each delay as modes are added, strongest first. Dots mark where it starts and stops "
        "rising; a late rise is the first to be lost to noise.",
    ),
    "eigentasks": (
        "Eigentasks",
        "The best readouts, by their signal over the measured noise. Above 0 dB, one play of a readout is "
        "more signal than noise.",
    ),
    "recording": (
        "The first steps",
        "The input and up to eight nodes, each scaled to its own range, as they were analysed. A node "
        "should move with the input or after it, never before.",
    ),
    "folding": (
        "Folding",
        "Each blue dash is one virtual node: the trace's mean over that window. Dotted lines part the "
        "input's steps. Dashes should miss the jumps between levels.",
    ),
}
