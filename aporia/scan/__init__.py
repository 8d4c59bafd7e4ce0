"""`aporia scan`: every function of a package, on ranges that are guessed for it."""
