"""Pure decisions about KFServices: pod specs, rollouts, traffic and autoscaling."""
