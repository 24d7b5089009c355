"""A spec that is refused is told which field, and why."""

import msgspec
import pytest

from controller.api.grove.podcliqueset import SetSpec
from controller.api.grove.revision import Revision, accept, restore, with_defaults
from controller.api.grove.validation import problems
from controller.kube.objects import ObjectMeta
from tests.sets.manifests import SURGE_ONE, clique, group, grouped, pcs

EXPLICIT = {"cliqueStartupType": "CliqueStartupTypeExplicit"}
A, B = clique("a"), clique("b")


def spec_of(manifest, previous=None):
    return with_defaults(msgspec.convert(manifest["spec"], SetSpec), previous)


def found(manifest, previous=None):
    name = ObjectMeta(manifest["metadata"]["name"])
    return list(problems(name, spec_of(manifest), previous and spec_of(previous)))


def with_pod(**fields):
    return pcs("s", [clique("a", pod=fields)])


def with_container(**fields):
    return with_pod(containers=[{"name": "main", **fields}])


def ordered(a=(), b=()):
    return pcs("s", [clique("a", startsAfter=a), clique("b", startsAfter=b)], **EXPLICIT)


def test_good_specs_pass():
    assert found(grouped()) == found(ordered(b=["a"])) == []


@pytest.mark.parametrize(
    ("manifest", "words"),
    [
        (ordered(["b"], ["a"]), "spec.startsAfter: these cliques form a cycle"),
        (ordered(["a"]), "cliques[0].spec.startsAfter: these cliques form a cycle"),
        (ordered(b=["x"]), "cliques[1].spec.startsAfter: there is no clique x"),
        (pcs("s", [A], [group("g", ["x"])]), "[0].cliqueNames: there is no clique x"),
        (pcs("s", [A], [group("g", ["a"]), group("h", ["a"])]), "[1].cliqueNames: a is already"),
        (
            pcs("s", [A], [group("g", ["a"], annotations={"Example.com/Ok": "", "not a key": ""})]),
            "podCliqueScalingGroups[0].annotations: 'not a key' is not a valid key",
        ),
        (pcs("s", [A, B], [group("a", ["b"])]), "[0].name: a clique is also called a"),
        (pcs("s", [A, clique("g-0-a")], [group("g", ["a"])]), "g-0-a collides"),
        (
            pcs("s", [clique("a", update=SURGE_ONE)], [group("g", ["a"])]),
            "cliques[0].rollingUpdate: set it on the clique's group",
        ),
        (
            pcs("s", [clique("a", update=SURGE_ONE)], strategy="OnDelete"),
            "cliques[0].rollingUpdate: not allowed",
        ),
        (pcs("s" * 45, [A]), "cliques[0].name: the set's, group's and clique's names"),
        (pcs("s", [clique("a", replicas=10_000)], replicas=10_000), "spec.replicas: the set would"),
        (
            pcs("s", [clique("a", replicas=3, autoScalingConfig={"maxReplicas": 2})]),
            "autoScalingConfig.maxReplicas: must be at least replicas, 3",
        ),
        (pcs("s", [A, clique("b", pod={"schedulerName": "x"})]), "[1].spec.podSpec.schedulerName"),
        (with_pod(nodeName="n"), "podSpec.nodeName: not allowed"),
        (with_pod(containers=[]), "podSpec.containers: at least one"),
        (with_pod(containers="x"), "podSpec.containers: Expected"),
        (with_pod(tolerations=[7]), "podSpec.tolerations[0]: Expected"),
        (with_container(env=[{"name": "X"}] * 2), "containers[0].env: X is set 2 times"),
        (with_container(env=[{}]), "containers[0].env[0]: Object missing"),
        (
            with_container(resources={"limits": {"memory": "2GB"}}),
            "containers[0].resources.limits[memory]: '2GB' is not a quantity",
        ),
    ],
)
def test_a_bad_spec_names_its_field(manifest, words):
    assert words in found(manifest)[0]


def test_the_startup_order_is_fixed_at_creation():
    assert "cannot be changed" in found(ordered(b=["a"]), previous=ordered())[0]


def test_an_omitted_min_available_is_resolved_once_and_the_accepted_spec_comes_back_whole():
    first = spec_of(pcs("s", [clique("a", replicas=2)]))
    revision = Revision.of(first.template)
    accepted = accept(first, revision)
    assert restore(accepted, revision) == first
    scaled = spec_of(pcs("s", [clique("a", replicas=5)]), accepted)
    assert scaled.template.cliques[0].spec.min_available == 2
