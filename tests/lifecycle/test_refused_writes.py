"""No refused write stops a repair, and status shows every one that lasts (P11)."""

import pytest

from controller.local.control_plane import KubectlFailed
from tests.harness.audit import CONTROLLER_USER
from tests.harness.objects import name, ready_pods, uids
from tests.lifecycle.support import V2, both_kinds, serving_v1

REFUSAL = "refused by the test's policy"
ADMISSION = "admissionregistration.k8s.io/v1"


async def refuse(world, operation, resource):
    """Refuses the controller that write in the world's namespace, from the time this returns."""

    def rule(operation, resource):
        anywhere = {"apiGroups": ["*"], "apiVersions": ["*"]}
        return anywhere | {"operations": [operation], "resources": [resource]}

    # A policy takes a moment to apply. It also refuses ConfigMaps, so that we can see when it does.
    async def is_in_force():
        try:
            await world.kubectl("create", "configmap", "probe", "--dry-run=server")
        except KubectlFailed as error:
            return REFUSAL in str(error)

    allowed = (
        f"request.userInfo.username != '{CONTROLLER_USER}' && "
        "request.resource.resource != 'configmaps'"
    )
    policy = {
        "matchConstraints": {
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": world.namespace}},
            "resourceRules": [rule(operation, resource), rule("CREATE", "configmaps")],
        },
        "validations": [{"expression": allowed, "message": REFUSAL, "reason": "Forbidden"}],
    }
    binding = {"policyName": world.namespace, "validationActions": ["Deny"]}
    for kind, spec in (("Policy", policy), ("PolicyBinding", binding)):
        head = {"apiVersion": ADMISSION, "kind": f"ValidatingAdmission{kind}"}
        await world.create(head | {"metadata": {"name": world.namespace}, "spec": spec})
    await world.until(is_in_force)


async def allow_again(world):
    await world.delete("validatingadmissionpolicybinding", world.namespace)


async def until_refused(world):
    await world.until(lambda: any(each.code == 403 for each in world.writes()))


async def repairs_a_lost_pod(app):
    lost = app.pods()[0]
    await app.world.delete("pod", name(lost))
    await app.until(
        lambda: len(uids(ready_pods(app.pods())) - uids([lost])) >= app.replicas, timeout=20
    )


async def until_reported(app, code, answer=REFUSAL):
    def is_reported():
        errors = [each for each in app.status["lastErrors"] if code in (None, each["code"])]
        assert any(answer in each["description"] for each in errors)
        return app.condition("Ready")["status"] == "False"

    await app.until(is_reported, timeout=20)


async def until_recovered(app):
    await app.until_complete()
    await app.until(lambda: not app.status.get("lastErrors"))


@both_kinds
async def test_a_quota_refuses_the_controller_revision(world, kind):
    app = await serving_v1(world, kind)
    await world.watch("resourcequota")
    hard = {"count/controllerrevisions.apps": "0"}
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "objects"}}
    await world.apply(quota | {"spec": {"hard": hard}})
    await world.until(lambda: world.get("resourcequota", "objects")["status"]["used"])

    await app.apply(V2)

    await until_refused(world)
    await repairs_a_lost_pod(app)
    await until_reported(app, "ControllerRevisionCreateFailed", "exceeded quota")
    await world.delete("resourcequota", "objects")
    await until_recovered(app)


@pytest.mark.parametrize(("kind", "service"), [("set", "llm-0"), ("service", "llm")])
async def test_a_service_cannot_be_created(world, kind, service):
    app = await serving_v1(world, kind)
    await refuse(world, "CREATE", "services")

    await world.delete("service", service)

    await until_refused(world)
    await repairs_a_lost_pod(app)
    await until_reported(app, "ServiceCreateFailed")
    await allow_again(world)
    await until_recovered(app)
    assert await world.read("service", service)


async def test_an_autoscaler_cannot_be_deleted(world):
    app = await serving_v1(world)
    app.clique_spec["autoScalingConfig"] = {"maxReplicas": 4}
    await app.roll_out()
    await app.until(lambda: world.get("hpa", "llm-0-main"))
    await refuse(world, "DELETE", "horizontalpodautoscalers")

    del app.clique_spec["autoScalingConfig"]
    await app.apply()

    await until_refused(world)
    await repairs_a_lost_pod(app)
    await until_reported(app, "HorizontalPodAutoscalerDeleteFailed")
    await allow_again(world)
    await until_recovered(app)
    assert not await world.read("hpa", "llm-0-main")


async def test_the_set_of_a_dropped_canary_cannot_be_deleted(world):
    app = await serving_v1(world, "service")
    await app.apply_canary(V2)
    await app.until(lambda: app.status["canary"]["traffic"] == 20)
    await refuse(world, "DELETE", "podcliquesets")

    await app.apply_canary("", 0)

    await until_refused(world)
    await until_reported(app, "PodCliqueSetDeleteFailed")
    await allow_again(world)
    await until_recovered(app)


async def test_the_status_of_a_child_cannot_be_written(world):
    app = await serving_v1(world)
    await refuse(world, "UPDATE", "podcliques/status")

    await app.apply(replicas=3)

    await until_refused(world)
    await repairs_a_lost_pod(app)
    await until_reported(app, None)
    await allow_again(world)
    await until_recovered(app)


@pytest.mark.parametrize(
    ("kind", "resource"), [("set", "podcliquesets/status"), ("service", "kfservices/status")]
)
async def test_its_own_status_cannot_be_written(world, kind, resource):
    """The update can't be recorded, so it must not begin. What runs is still looked after."""
    app = await serving_v1(world, kind)
    await world.quiet()
    await refuse(world, "UPDATE", resource)

    await app.apply(V2)

    await until_refused(world)
    await repairs_a_lost_pod(app)
    assert not app.pods(V2)
    await allow_again(world)
    await until_recovered(app)
