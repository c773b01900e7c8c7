"""The methods of `TypedTensor`, one family to a module, and the functions that make tensors."""
