"""Plants a fault in the planner, to show that a check can fail."""

import inspect
import sys
import textwrap


def sabotage(monkeypatch, holder, name, old, new):
    """Swaps in a copy of a planner function with one piece of its source changed."""
    original = getattr(holder, name)
    source = textwrap.dedent(inspect.getsource(original))
    assert old in source, f"{name} has changed; restate this fault"
    made = {}
    exec(source.replace(old, new), original.__globals__, made)
    importers = (each for key, each in sys.modules.items() if key.startswith("controller."))
    for each in (holder, *importers):
        if getattr(each, name, None) is original:
            monkeypatch.setattr(each, name, made[name])
