"""Loops written in Python and compiled by LLVM for this processor when first called."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

# Compiling takes some 60 ms, once a process. Below this many cells a table takes under a
# millisecond in NumPy. The choice goes by size alone, so that it is the same on every run.
COMPILED_CELLS = 150_000


def kernel_reads(pieces: Sequence[NDArray[Any]]) -> bool:
    """Whether kernels can read these arrays where they lie."""
    return all(piece.dtype.char in "df" and piece.dtype.isnative for piece in pieces)
