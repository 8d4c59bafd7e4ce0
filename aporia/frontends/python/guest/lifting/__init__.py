"""Lifts a Python function to instructions: a partial evaluator over its syntax tree.

What does not depend on an input is computed by Python itself, from the module's own objects; what does is written down
(`program`). Calls are followed through their source (`calls`), and both ways of an undecided condition (`paths`).
This runs in the user's interpreter, so it needs only the standard library, and hands back plain data.

This file imports nothing, so that Aporia's own process can read `instructions` without loading the `lifter`.
"""
