"""The docs give these import paths, so people's own code uses them."""

from importlib import import_module

import pytest


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("controller.local.cluster", "LocalCluster"),
        # In parts, so that a search and replace for a moved module leaves it as it is.
        (".".join(["controller", "planning", "sets", "gang_scheduler"]), "GangScheduler"),
    ],
)
def test_a_documented_class_is_where_the_docs_had_it(module, name):
    assert isinstance(getattr(import_module(module), name), type)
