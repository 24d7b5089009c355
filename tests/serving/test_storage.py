"""What a new revision reads from the cluster for its download."""

from tests.harness.serving import Served, framework

PREFIX = "serving.kserve.io/"


def core(kind, name, annotations=(), **fields):
    metadata = {"name": name, "annotations": dict(annotations)}
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, **fields}


async def test_a_named_secret_and_the_accounts_annotations_are_used(world):
    await world.start(nodes=0)  # so that nothing is downloaded
    region = {f"{PREFIX}s3-region": "eu-west-1"}
    await world.create(core("ServiceAccount", "reader", region, secrets=[{"name": "unused"}]))
    service = Served(world)
    model = framework("sklearn", "s3://models/iris") | {"serviceAccountName": "reader"}
    await service.apply(model, annotations={f"{PREFIX}storageSecretName": "store"})
    cause = "the Secret store, named by the annotation storageSecretName, does not exist"
    await world.until(lambda: cause in service.condition("ResourcesProvisioned")["message"])

    await world.create(core("Secret", "store", stringData={"S3_ENDPOINT": "store.invalid"}))
    [pod] = await world.until(service.pods)
    env = {each["name"]: each for each in pod["spec"]["initContainers"][0]["env"]}
    assert env["AWS_REGION"]["value"] == "eu-west-1"
    assert env["S3_ENDPOINT"]["valueFrom"]["secretKeyRef"]["name"] == "store"


async def test_a_claim_that_pods_cannot_share_gets_a_warning(world):
    await world.start(nodes=0)
    for name, mode in (("shared", "ReadOnlyMany"), ("single", "ReadWriteOnce")):
        spec = {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}}
        await world.create(core("PersistentVolumeClaim", name, spec=spec))
        service = Served(world, name)
        await service.apply(framework("sklearn", f"pvc://{name}/iris"))
        await world.until(service.pods)

    [event] = await world.until(
        lambda: [each for each in world.list("event") if each["reason"] == "SingleNodeClaim"]
    )
    assert (event["type"], event["involvedObject"]["name"]) == ("Warning", "single")
    assert event["message"].startswith("the claim single is ReadWriteOnce")
