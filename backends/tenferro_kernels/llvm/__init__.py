"""Loop nests printed as LLVM IR. Every kernel has the signature that `builder.kernel` gives."""
