"""Numba kernels that start without importing Numba.

Importing Numba and loading one cached function takes longer than most mining jobs do. So Numba
compiles each kernel once, to machine code that needs no runtime, and later runs link that code with
llvmlite alone. Having no runtime sets the rules for a kernel:

- It allocates nothing and raises nothing. The caller passes every array, which is also what lets
  the buffer manager account for them. (`range` with a variable step can raise, and so can copying
  one slice to another: write the loop.)
- It takes C-contiguous arrays, ints, floats and named tuples of those, and returns an int or None.
- It may call other kernels, `jitable` functions and `intrinsics`. It runs without the GIL.

If linking fails, the kernel runs through plain Numba instead, with a warning that the tests make an
error. With NUMBA_BOUNDSCHECK=1 it always does, and checks every index. NUMBA_DISABLE_JIT does not
apply: kernels count on 64-bit arithmetic that wraps, which Python's does not.
"""

from .kernel import compile_other_widths, jitable, kernel
from .signature import Array, Records

__all__ = ["Array", "Records", "compile_other_widths", "jitable", "kernel"]
