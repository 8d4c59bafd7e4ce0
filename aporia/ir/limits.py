"""Every stated limit on a model and on one execution of it. Each is set well above real use."""

from aporia.source.limits import BLOCK_LIMIT, DEPTH_LIMIT, FILE_LIMIT, UNIT_POWER_LIMIT

__all__ = [
    "ARRAY_LIMIT",
    "BLOCK_LIMIT",
    "DEPTH_LIMIT",
    "FILE_LIMIT",
    "INPUT_LIMIT",
    "SIZE_LIMIT",
    "STEP_LIMIT",
    "TRACE_LIMIT",
    "UNIT_POWER_LIMIT",
]

# Each element of an array counts. Beyond this, no budget can even visit each face of the domain.
INPUT_LIMIT = 1000
# Elements of one array. A few operations on each already reach the next limit.
ARRAY_LIMIT = 10_000
# Numbers, names and operations in a model, once each array and each `fn` call is written out.
# The engine adds up to a dozen instructions for each, and a campaign on all of them must fit in 1 GB.
SIZE_LIMIT = 100_000
# One execution stops after this many instructions, so that no loop can hang a campaign.
STEP_LIMIT = 10_000_000
# One execution keeps at least this many values of a watched quantity, and an archive no more.
TRACE_LIMIT = 100_000
