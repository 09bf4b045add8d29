"""The miners and their kernels. They see integer codes, never text or files."""
