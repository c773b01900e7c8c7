"""`cond`, `while_loop` and `scan`: control flow that a trace can hold. `host_call` leaves it."""
