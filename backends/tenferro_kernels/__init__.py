"""Loop nests from primitives, and their printers. Nothing here runs or allocates."""
