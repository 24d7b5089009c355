"""What the checks read off a unit's pods. Nothing here imports the planner."""

SURGE = "tidegate.io/surge"


def floor(component, replicas, *, without_surge=False):
    surge = replicas if component.surge is None else component.surge
    unavailable = component.unavailable
    if without_surge or not surge:
        surge, unavailable = 0, max(1, unavailable)
    least = min(replicas, max(replicas - unavailable, component.min_available))
    return least if surge else max(0, min(least, replicas - 1))


def size(pods, component):
    return len(component.roles) + (component.grouped and pods[0].image.endswith("+"))


def is_placed(pods, component):
    return sum(bool(each.pod.node) for each in pods) == size(pods, component)


def is_ready(pods, component):
    return sum(each.pod.ready and not each.pod.draining for each in pods) == size(pods, component)


def counts(pods, component, now, *, soak=True):
    """Ready for minReadySeconds, and for longer than it ran before a restart."""
    wait = component.min_ready if soak else 0
    return is_ready(pods, component) and all(
        now >= max(each.pod.steady_at, each.pod.ready_changed_at + wait) for each in pods
    )


def is_looping(pods, now, *, since=0):
    """A restart that began after `since` has crashed too, and none has outlasted it yet."""
    return any(
        (crash := each.pod.last_crash)
        and crash.count > 1
        and crash.started_at > since
        and not (each.pod.ready and now >= each.pod.steady_at)
        for each in pods
    )


def is_surge(pods):
    return any(SURGE in each.pod.metadata.labels for each in pods)
