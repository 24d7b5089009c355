"""Every decision, as pure functions from (spec, observed state, now) to a plan."""
