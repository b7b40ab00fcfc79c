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

# A NARMA output above which the recursion never comes back.
NARMA_RUNAWAY = 2.0
# In units of NARMA's order: how long the recursion takes to forget its start.
NARMA_SETTLING = 2
# In units of the order: how long it takes to run away. Those outputs would outweigh all the others.
NARMA_ESCAPE = 5
# Share of the steps that must survive the runaways, or the input is given a gentler range.
NARMA_MIN_KEPT = 0.8
