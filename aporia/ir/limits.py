"""Every stated limit on a model and on one execution of it."""

# One execution stops after this many instructions, so that no loop can hang a campaign.
STEP_LIMIT = 10_000_000
# The most values that one execution keeps of a watched quantity.
TRACE_LIMIT = 100_000
