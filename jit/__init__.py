"""Numba kernels that start without importing Numba.

Importing Numba and loading one cached function takes longer than most mining jobs do. So Numba
compiles each kernel once, to machine code that needs no runtime, and later runs link that code with
llvmlite alone. Having no runtime sets the rules for a kernel:

- It allocates nothing and raises nothing. The caller passes every array, which is also what lets
  the buffer manager account for them. (`range` with a variable step can raise, and so can copying
  one slice to another: write the loop.)
- It takes C-contiguous arrays, ints, floats and named tuples of those, and returns an int or None.
- It may call other kernels and the functions in `intrinsics`. It runs without the GIL.

With NUMBA_BOUNDSCHECK=1, kernels run under Numba's own runtime and check every index.
"""

from .kernel import Array, Records, jitable, kernel

__all__ = ["Array", "Records", "jitable", "kernel"]
