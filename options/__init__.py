"""Options, declared and validated once for the command line and the library.

Nothing here imports NumPy or Arrow, so `--help` stays quick.
"""
