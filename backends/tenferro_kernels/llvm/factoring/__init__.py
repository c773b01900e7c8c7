"""Dense factorizations, as native functions that share their work among our threads."""
