"""The loop around the planner, the lease that makes it the one writer, and its workers."""
