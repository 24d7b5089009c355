"""Specs drawn from the shipped CRD schemas.

A spec drawn whole seldom gets past the CEL rules, so most are a valid spec with a few fields
drawn. Where the schema allows anything, the fields are a pod's own, with values of any type.
"""

import copy
from pathlib import Path

import yaml
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from hypothesis_jsonschema import from_schema

from tests.harness.serving import custom, framework, gang, kfservice
from tests.sets.manifests import SURGE_ONE, clique, group, pcs

_CRDS = Path(__file__).parents[2] / "manifests" / "crds"
_MOST_REPLICAS = 3  # large counts have tests of their own

# Local nodes really run a download, so no URI here leads anywhere.
_URIS = ["pvc://absent/model", "pvc://absent", "pvc://", "pvc://A/../b", "pvc://[", "nothing://x"]
_WORDS = ["", "a", "main", "leader", "A B", "é", "-", "a" * 64, "1", "1e99", "-1", "50%", "1Gi"]
_FIELDS = [
    *("name", "image", "env", "ports", "containerPort", "resources", "limits", "requests", "cpu"),
    *("containers", "initContainers", "volumes", "volumeMounts", "nodeSelector", "tolerations"),
    *("affinity", "nodeAffinity", "key", "operator", "value", "schedulingGates", "overhead"),
    *("readinessProbe", "startupProbe", "periodSeconds", "failureThreshold", "restartPolicy"),
    *("terminationGracePeriodSeconds", "hostname", "priority", "nvidia.com/gpu", "type"),
]


def _objects_of(values):
    return st.dictionaries(st.sampled_from(_FIELDS), values, max_size=2)


_ANYTHING = st.recursive(
    st.sampled_from([None, True, 0, 1, -1, 1.5, 2**31, 2**63, 1e30, *_WORDS]),
    lambda inner: st.lists(inner, max_size=2) | _objects_of(inner),
    max_leaves=4,
)
_BASES = {
    "PodCliqueSet": [
        pcs("", [clique("main", replicas=2, update=SURGE_ONE)]),
        pcs("", [clique("leader"), clique("a")], [group("main", ["leader", "a"])]),
    ],
    "KFService": [
        kfservice(custom("model:v1")),
        kfservice(custom("model:v1"), custom("model:v2"), 10, rollout=SURGE_ONE),
        kfservice(framework("sklearn", _URIS[0])),
        kfservice(gang("model:v1")),
    ],
}
KINDS = tuple(_BASES)


def _spec_schema(kind):
    (path,) = _CRDS.glob(f"{kind.lower()}s.*.yaml")
    (version,) = yaml.safe_load(path.read_text())["spec"]["versions"]
    return version["schema"]["openAPIV3Schema"]["properties"]["spec"]


def _values(schema, field=""):
    if field == "modelUri":
        return st.sampled_from(_URIS)
    if field == "podSpec":
        return st.just(clique("main")["spec"]["podSpec"]) | _objects_of(_ANYTHING)
    if schema.get("x-kubernetes-preserve-unknown-fields"):
        return _objects_of(_ANYTHING)
    if schema.get("x-kubernetes-int-or-string"):
        return st.sampled_from([0, 1, 2, -1, 2**31 - 1, "0%", "50%", "100%", "999%", "1", "x"])
    if "properties" in schema:
        fields = {name: _values(each, name) for name, each in schema["properties"].items()}
        required = {name: fields.pop(name) for name in schema.get("required", ())}
        return st.fixed_dictionaries(required, optional=fields)
    if "items" in schema:
        return st.lists(_values(schema["items"]), min_size=schema.get("minItems", 0), max_size=2)
    if "additionalProperties" in schema:
        return st.dictionaries(st.sampled_from(_WORDS), st.sampled_from(_WORDS), max_size=2)
    return _scalars(schema, field)


def _scalars(schema, field):
    plain = {key: value for key, value in schema.items() if not key.startswith("x-")}
    if field.lower().endswith("replicas"):
        plain["maximum"] = _MOST_REPLICAS
    drawn = st.deferred(lambda: from_schema(plain))
    is_free_text = schema["type"] == "string" and "enum" not in schema
    return drawn | st.sampled_from(_WORDS) if is_free_text else drawn


def _places(node, schema, path=()):
    """Every field that could be set beside those that are, with its schema or None if free."""
    if isinstance(node, list):
        for position, each in enumerate(node):
            yield from _places(each, schema and schema["items"], (*path, position))
    elif isinstance(node, dict):
        free = schema is None or schema.get("x-kubernetes-preserve-unknown-fields")
        for field, inner in (
            dict.fromkeys(_FIELDS) if free else schema.get("properties", {})
        ).items():
            yield (*path, field), inner
            if field in node:
                yield from _places(node[field], inner, (*path, field))


@st.composite
def _altered(draw, kind, schema):
    chance = draw(st.randoms(use_true_random=True))  # Hypothesis would favour the first fields
    spec = copy.deepcopy(chance.choice(_BASES[kind])["spec"])
    for _ in range(chance.choice((1, 1, 2, 3))):
        free = chance.random() < 0.3
        places = list(_places(spec, schema))
        places = [each for each in places if (each[1] is None) == free] or places
        (*parents, field), inner = chance.choice(places)
        node = spec
        for step in parents:
            node = node[step]
        node[field] = draw(_ANYTHING if inner is None else _values(inner, field))
    return spec


def manifests(kind, count, seed_value):
    """`count` of them, or a few less, named generated-0 and so on."""
    schema, specs = _spec_schema(kind), []

    def draw(strategy, how_many):
        @seed(seed_value)
        @settings(
            max_examples=how_many,
            phases=[Phase.generate],
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        )
        @given(strategy)
        def keep(spec):
            specs.append(spec)

        keep()

    draw(_values(schema), count // 10)
    draw(_altered(kind, schema), count - count // 10)
    return [
        _BASES[kind][0] | {"metadata": {"name": f"generated-{number}"}, "spec": spec}
        for number, spec in enumerate(specs)
    ]
