"""Loops written in Python and compiled by LLVM for this processor when first called."""
