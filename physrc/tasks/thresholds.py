"""The tuned numbers of task scoring. test_task_thresholds.py holds a case that needs each."""

# Steps for each mode that is scored. With nearly as many modes as steps, any target fits.
STEPS_PER_MODE = 3
# Share of the strongest direction's amplitude. In sums of products, a weaker one is rounding error.
MIN_AMPLITUDE = 1e-7
# Parts of each fold whose errors give the standard error. The folds alone are too few for two of those to
# cover the truth.
BATCHES_PER_FOLD = 4
# Steps for each polynomial of the recent inputs. More polynomials would fit the far past's part as well.
STEPS_PER_TERM = 10
# Share of each fold's steps that must repeat another before the noise counts as measured. A loop that has
# only just come round again repeats a few steps of one fold.
REPEATED_SHARE = 0.25
# In units of √(modes ÷ repeated steps), the edge of the spectrum that sampling error gives pure noise.
# Without it, a forecast leans on modes that only seem to hold a signal.
SIGNAL_BLUR = 2
