"""An admission policy judges the dry run's pod as it does a real one, and its denial may end."""

from controller.local.control_plane import KubectlFailed
from tests.harness.objects import uids
from tests.harness.workloads import GroupWorkload, ServiceWorkload
from tests.lifecycle.support import V1, V2

ADMISSION = "admissionregistration.k8s.io/v1"
UNAPPROVED = "that image is not approved"
# Each holds of a real pod, and of none that is made from the template alone.
RULES = {
    "object.metadata.ownerReferences.exists(o, o.controller && o.kind == 'PodClique')": "bare pod",
    "'app.kubernetes.io/name' in object.metadata.labels": "no name label",
    "'grove.io/podgang' in object.metadata.labels": "no gang",
    "!('serving.kubeflow.org/kfservice' in object.metadata.labels)"
    " || object.metadata.labels['team'] == 'search'": "no team label",
    "has(object.spec.subdomain)": "no subdomain",
}


class TeamService(ServiceWorkload):
    def manifest(self):
        manifest = super().manifest()
        manifest["metadata"]["labels"] = {"team": "search"}
        return manifest


async def enforce(world, rules):
    """With a policy's default answer, which is 422 Invalid."""
    pods = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}
    policy = {
        "matchConstraints": {
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": world.namespace}},
            "resourceRules": [pods | {"operations": ["CREATE"]}],
        },
        "validations": [{"expression": rule, "message": text} for rule, text in rules.items()],
    }
    binding = {"policyName": world.namespace, "validationActions": ["Deny"]}
    for kind, spec in (("Policy", policy), ("PolicyBinding", binding)):
        head = {"apiVersion": ADMISSION, "kind": f"ValidatingAdmission{kind}"}
        await world.create(head | {"metadata": {"name": world.namespace}, "spec": spec})

    async def is_in_force():
        try:
            await world.kubectl("run", "probe", "--image=x", "--dry-run=server")
        except KubectlFailed as error:
            return "ValidatingAdmissionPolicy" in str(error)

    await world.until(is_in_force)


async def test_real_pods_decide_and_a_denial_is_tried_again(world):
    await world.start(nodes=1, routers=1)
    approved = f"object.spec.containers.all(c, c.image != '{V2}')"
    await enforce(world, RULES | {approved: UNAPPROVED})
    # With no surge, an update that went ahead would begin by deleting a pod.
    running = [
        GroupWorkload(world, "set"),
        TeamService(world, "service", rollout={"maxSurge": 0, "maxUnavailable": 1}),
    ]
    new = [GroupWorkload(world, "new-set"), TeamService(world, "new-service")]
    for image in (V1, "model:v1.1"):
        for app in running:
            await app.apply(image)
        for app in running:
            await app.until(lambda: app.serves_only(image), timeout=30)
            await app.until_complete()
    before = uids(world.pods())

    for app in running + new:
        await app.apply(V2)

    for app in running + new:
        await app.until(lambda: UNAPPROVED in app.condition("Ready")["message"], timeout=30)
        assert "InvalidSpec" not in str(app.status)
    assert uids(world.pods()) == before
    await world.delete("validatingadmissionpolicybinding", world.namespace)
    for app in running + new:
        await app.until_complete()
