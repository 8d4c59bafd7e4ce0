"""A-IR compiled through LLVM. Only `jit` imports llvmlite."""
