"""`plan` with no cluster: reading files, and judging them as the API server does."""

import asyncio
import codecs
import copy
import json

import pytest
import yaml

from controller.api.crds import COMPANION_CRDS, CRDS, OPTIONAL_CRDS
from controller.api.grove import podcliqueset
from controller.api.kfservice import service as kfservice
from controller.api.schema import RULES_KEY
from controller.cli.main import command_first
from controller.cli.manifest.documents import ManifestObject, parse, read
from controller.cli.manifest.schema import compiled
from controller.cli.plan.planner import Planner
from controller.failure import Failure
from controller.kube.client import untyped
from controller.kube.errors import Invalid
from tests.cli.support import EXAMPLES, tidegate
from tests.harness import serving
from tests.sets.manifests import grouped, standalone

TEXT = (EXAMPLES / "leader-worker.yaml").read_text()
BODY = yaml.safe_load(TEXT)
SET, GROUPED = standalone(), grouped()
SERVICE = serving.kfservice(serving.custom("model:v1"))
CLIQUE = "spec.template.cliques.0"
CONTAINER = f"{CLIQUE}.spec.podSpec.containers.0"


def edited(manifest, path, value):
    result = holder = copy.deepcopy(manifest)
    *parents, last = (int(part) if part.isdecimal() else part for part in path.split("."))
    for part in parents:
        holder = holder[part]
    if value is None:
        del holder[last]
    else:
        holder[last] = value
    return result


async def problems(body):
    return (await Planner(None, None).plan(ManifestObject("test", body)))[0].problems


FORMS = {
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "bom": codecs.BOM_UTF8 + TEXT.encode(),
    "bom after another file": b"# first\n---\n" + codecs.BOM_UTF8 + TEXT.encode(),
    "utf-16": TEXT.encode("utf-16"),
    "empty documents": f"---\n---\n# nothing\n---\n{TEXT}...\n---\n".encode(),
    "json with tabs": json.dumps(BODY, indent="\t").encode(),
    "list": yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": [BODY]}).encode(),
    "nulls": TEXT.replace("  name: llm\n", "  name: llm\n  creationTimestamp: null\n").encode(),
    "whole floats": TEXT.replace("replicas: 2", "replicas: 2.0").encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_file_gives_the_same_object(form):
    assert [json.dumps(each.body, sort_keys=True) for each in parse("f", FORMS[form])] == [
        json.dumps(BODY, sort_keys=True)
    ]


def test_scalars_and_merges_mean_what_they_do_to_kubectl(control_plane):
    text = """
        apiVersion: grove.io/v1alpha1
        kind: PodCliqueSet
        metadata: {name: scalars}
        spec:
          values: [2026-01-02, 1:30, y, off, 1e3, 0644, 0o17, 08, 0x10, 1_000, =, 1.10, "y", v1]
          base: &base {a: 1, b: 2}
          merged: {<<: *base, b: 3, 80: x}
    """
    arguments = ["create", "--dry-run=client", "--validate=false", "-ojson", "-f-"]
    theirs = json.loads(control_plane.kubectl(*arguments, stdin=text))
    assert parse("f", text.encode())[0].body["spec"] == theirs["spec"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"a: 1\nb:\n\tc: 2\n", "f, line 3: YAML does not allow a tab"),
        (b"kind: A\nkind: B\n", "f, line 2: the key kind appears twice"),
        (b'{"kind": "A", "kind": "B"}', "f: the key kind appears twice"),
        (b"image: {{ .Values.image }}\n", "render it first"),
        (b"a: 1\n# caf\xe9\n", "line 2 is not UTF-8"),
        ("a:\u00a01\nb: 2\n".encode(), "line 1 has a no-break space"),
        (b"```yaml\na: 1\n```\n", "line 1: this looks like a Markdown fence"),
        (b'// a set\n{\n"kind": "A"}', "neither YAML nor JSON has //"),
        (b"just words", "is not a Kubernetes object"),
        (b"a: &a [*a]", "contains itself"),
        (b"a: !!binary aGk=", "has no JSON form"),
        (b"a: 1\nb: !!bool maybe", "line 2: 'maybe' is not a !!bool"),
        (b'a: !!int ""', "'' is not a !!int"),
        (b"a: !!timestamp soon", "'soon' is not a !!timestamp"),
        (rb'a: "\UFFFFFFFF"', "^f: "),
    ],
)
def test_a_file_that_cannot_be_read_says_where_and_why(data, message):
    with pytest.raises(Failure, match=message) as raised:
        parse("f", data)
    assert raised.value.exit_code == 3


@pytest.mark.parametrize(("given", "message"), [("", "-f needs a file"), ("-", "it is closed")])
def test_an_input_that_is_not_there_is_refused(given, message, monkeypatch):
    monkeypatch.setattr("sys.stdin", None)
    with pytest.raises(Failure, match=message):
        read(given)


# The API server refuses each of these itself.
REFUSED = [
    (SET, "spec.replica", 1, "spec.replica: unknown field; did you mean replicas?"),
    (SET, "spec.replicas", "2", 'spec.replicas: must be a whole number, not "2"'),
    (SET, "spec.replicas", True, "spec.replicas: must be a whole number, not true"),
    (SET, "spec.replicas", -1, "spec.replicas: must be at least 0"),
    (SET, "spec.template", None, "spec.template: is required"),
    (SET, "spec.template.cliques", [], "cliques: must not be empty"),
    (SET, "metadata.name", "1a", "metadata.name must start with a letter"),
    (SET, "metadata.name", "caf\u00e9", "metadata.name: must be lower-case letters"),
    (SET, "metadata.name", "a" * 44, "may have 45 characters together"),
    (SET, "metadata.name", "llm\n", "metadata.name: must be lower-case letters"),
    (SET, "spec", {"templte": {}}, "spec.templte: unknown field; did you mean template?"),
    (SET, f"{CLIQUE}.rollingUpdate.maxSurge", 1.5, "maxSurge: must be a whole number or a string"),
    (SET, "metadata.lables", {"a": "b"}, "did you mean labels?"),
    (SET, "metadata.labels", {"version": 2}, "metadata.labels[version]: must be a string"),
    (SET, "spec.template.topologyConstraint", {"pack": {}}, "give required, preferred or both"),
    (SET, f"{CLIQUE}.spec.minAvailable", 4, "minAvailable must not exceed replicas"),
    (SET, f"{CLIQUE}.rollingUpdate.maxSurge", "0%", "both 0"),
    (SET, f"{CLIQUE}.rollingUpdate.maxSurge", "101%", "a percentage from 0% to 100%"),
    (SET, f"{CLIQUE}.rollingUpdate.readyTimeout", "10", "a duration such as"),
    (SET, f"{CLIQUE}.rollingUpdate.readyTimeout", "0s", "longer than zero"),
    (SET, f"{CLIQUE}.rollingUpdate.onReadyTimeout", "abort", "must be one of Abort"),
    (GROUPED, "spec.template.cliques.1.name", "leader", "2 items have the name leader"),
    (GROUPED, "spec.template.podCliqueScalingGroups.0.cliqueNames", ["x"], "must name cliques"),
    (SERVICE, "spec.canaryTrafficPercent", 10, "must be 0 when there is no canary"),
    (SERVICE, "spec.default.minReplicas", 5, "minReplicas must not exceed maxReplicas"),
    (SERVICE, "spec.default.sklearn", {"modelUri": "s3://b/m"}, "needs exactly one of"),
    (SERVICE, "spec.routing", {"stickyHeader": "X User"}, "must be the name of an HTTP header"),
    (SERVICE, "spec.routing", {"affinity": "Prefix"}, "needs protocol: OpenAI"),
    (SERVICE, "spec.rollout", {"keepPrevious": 30}, "must be a duration such as 90s"),
    (SERVICE, "metadata.name", "m-canary", "nor end in -canary"),
]
# Only the controller would refuse these, or kubectl.
REFUSED_LATER = [
    (SET, f"{CONTAINER}.imagePullPolicey", "Always", "containers[0].imagePullPolicey: unknown"),
    (SET, f"{CONTAINER}.env", [{"name": "A", "value": 1}], "value: must be a string, not 1; put"),
    (SET, f"{CONTAINER}.resources.limits", {"memory": "2GB"}, "limits[memory]: '2GB' is not a"),
    (SET, f"{CONTAINER}.image", None, "containers[0].image: is required"),
    (SET, f"{CLIQUE}.spec.podSpec.nodeName", "n", "not allowed on a pod of a gang"),
    (SET, "kind", "PodcliqueSet", "did you mean PodCliqueSet?"),
    (SET, "kind", "\uff30odCliqueSet", "kind: must be ASCII letters and digits"),
    (SET, "metadata.namespace", "Team A", "metadata.namespace: must be a namespace's name"),
    (SET, "apiVersion", "grove.io/v1", "apiVersion: must be grove.io/v1alpha1"),
    (SERVICE, "spec.default.custom.container.port", 1, "did you mean ports?"),
    (SERVICE, "spec.default", {"sklearn": {"modelUri": "ftp://h/m"}}, "the scheme must be"),
]


@pytest.mark.parametrize(("manifest", "path", "value", "message"), REFUSED + REFUSED_LATER)
async def test_a_fault_is_named_by_its_field(manifest, path, value, message):
    [problem] = await problems(edited(manifest, path, value))
    assert message in problem


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("spec.replicas", ["spec.replicas: must be a whole number, not 1e+20"]),
        (f"{CONTAINER}.resources.limits.memory", []),
    ],
)
async def test_a_number_beyond_int64_is_a_float(path, expected):
    [document] = parse("f", json.dumps(edited(SET, path, 10**20)).encode())
    assert await problems(document.body) == expected


async def test_the_api_server_gives_the_same_verdicts(client, namespace):
    async def accepted(body):
        crd = kfservice.CRD if body["kind"] == "KFService" else podcliqueset.CRD
        body = edited(body, "metadata.namespace", namespace)
        try:
            await client.create(untyped(crd.resource), body, dry_run=True, strict=True)
        except Invalid:
            return False
        return True

    for manifest, path, value, _ in REFUSED:
        assert not await accepted(edited(manifest, path, value)), path
    examples = [each.body for file in EXAMPLES.iterdir() for each in parse("f", file.read_bytes())]
    sticky = edited(SERVICE, "spec.routing", {"stickyHeader": "X-$User"})
    for body in (SET, GROUPED, SERVICE, sticky, *examples):
        if body["kind"] in ("KFService", "PodCliqueSet"):
            assert (await accepted(body), await problems(body)) == (True, [])


def test_every_rule_of_the_crds_can_be_run():
    def rules(node):
        if isinstance(node, dict):
            yield from (each["rule"] for each in node.get(RULES_KEY, ()))
            node = list(node.values())
        for child in node if isinstance(node, list) else ():
            yield from rules(child)

    found = set(rules([each.manifest() for each in (*CRDS, *OPTIONAL_CRDS, *COMPANION_CRDS)]))
    assert len(found) > 10 and all(map(compiled, found))


async def test_with_no_cluster_the_command_validates_every_document():
    other = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "x"}}
    bad = edited(SERVICE, "spec.\x1b[31mdefualt", 1)
    valid, invalid, named = await asyncio.gather(
        *(
            asyncio.to_thread(tidegate, "plan", "-f", "-", *flags, stdin=yaml.safe_dump_all(bodies))
            for bodies, flags in (
                ([other, SET], []),
                ([SET, bad], []),
                ([SET], ["--kubeconfig=/nonexistent/named"]),
            )
        )
    )
    assert valid.returncode == 0
    assert "llm: valid" in valid.stdout and "Skipped 1 object" in valid.stdout
    assert "Validated only, with no cluster" in valid.stdout
    assert invalid.returncode == 3 and r"spec.\x1b[31mdefualt: unknown field" in invalid.stdout
    assert named.returncode == 1
    assert named.stderr == "tidegate: kubeconfig /nonexistent/named does not exist\n"


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("-n status status x", "status -n status x"),
        ("--context=c -nns plan -f -", "plan --context=c -nns -f -"),
        ("status -n ns", "status -n ns"),
        ("--version", "--version"),
        ("-n", "-n"),
    ],
)
def test_kubectl_flags_may_come_before_the_command(given, expected):
    assert command_first(given.split()) == expected.split()


def test_version():
    assert tidegate("--version").stdout.split()[0] == "tidegate"
