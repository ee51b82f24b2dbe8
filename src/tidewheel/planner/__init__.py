"""Every scheduling rule. The planner does no I/O and reads no clock; see `planner.Planner`."""
