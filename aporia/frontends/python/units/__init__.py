"""Infers the units in a Python file from its text alone, and reports only what no reading of the text excuses.

`checking` is the way in. It runs each function that declares a unit on abstract `values`, by `statements`,
`expressions` and `calls`. `arithmetic` applies the model language's unit rules, once `literals` has found that no
reading of the constants makes the units agree. Whatever is not understood is `UNKNOWN`, and is never reported.
"""
