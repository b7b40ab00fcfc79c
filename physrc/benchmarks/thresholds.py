"""The tuned numbers of the benchmarks. test_task_thresholds.py holds a case that needs each."""

# A NARMA output above which the recursion never comes back.
NARMA_RUNAWAY = 2.0
# In units of NARMA's order: how long the recursion takes to forget its start.
NARMA_SETTLING = 2
# In units of the order: how long it takes to run away. Those outputs would outweigh all the others.
NARMA_ESCAPE = 5
# Share of the steps that must survive the runaways, or the input is given a gentler range.
NARMA_MIN_KEPT = 0.8
