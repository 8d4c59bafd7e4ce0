"""The limits that reading a text must already keep. `aporia.ir.limits` offers them with the rest."""

# Bytes in a file, or characters in a text: some 20,000 lines.
FILE_LIMIT = 1_000_000
# Levels of one expression, within Python's recursion limit. A chain such as `a + b + c` is one level.
DEPTH_LIMIT = 200
# Loops and `if`s inside one another. Whatever walks or pickles A-IR recurses once for each.
BLOCK_LIMIT = 64
# The largest power in a unit, which keeps exact scale factors small.
UNIT_POWER_LIMIT = 100
# The libraries of one model, directly or through others. Together they may be as large as one file.
LIBRARY_LIMIT = 100
