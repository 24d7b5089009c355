"""Manifests of KServe's kinds, and a handle on an InferenceService that is applied."""

from controller.api import labels
from tests.harness.objects import condition, is_ready
from tests.harness.serving import Served


def isvc(predictor, transformer=None, *, name="iris", rollout=None, **metadata):
    spec = {"predictor": predictor, "transformer": transformer, "rollout": rollout}
    return {
        "apiVersion": "serving.kserve.io/v1beta1",
        "kind": "InferenceService",
        "metadata": {"name": name, **metadata},
        "spec": {key: value for key, value in spec.items() if value is not None},
    }


def containers(image, **fields):
    return {"containers": [{"name": "kserve-container", "image": image}], **fields}


def model(format, **fields):
    return {"model": {"modelFormat": {"name": format}, **fields}}


def runtime(name, format, *, cluster=False, container=(), auto=True, priority=None, **spec):
    supported = {"name": format, "autoSelect": auto} | ({"priority": priority} if priority else {})
    server = {"name": "kserve-container", "image": f"{name}:v1", **dict(container)}
    return {
        "apiVersion": "serving.kserve.io/v1alpha1",
        "kind": "ClusterServingRuntime" if cluster else "ServingRuntime",
        "metadata": {"name": name},
        "spec": {"supportedModelFormats": [supported], "containers": [server], **spec},
    }


class Inference(Served):
    """Its requests go to the host in `status.url`, as KServe's clients send them."""

    def __init__(self, world, name="iris"):
        super().__init__(world, name)

    async def apply(self, *components, **options):
        return await self.world.apply(isvc(*components, name=self.name, **options))

    @property
    def object(self):
        return self.world.get("inferenceservice", self.name)

    @property
    def predictor(self):
        return self.status["components"]["predictor"]

    @property
    def traffic(self):
        return [(x["percent"], x["latestRevision"]) for x in self.predictor["traffic"]]

    def condition(self, type):
        return condition(self.object, type)

    def pods(self, component="predictor", *, terminating=False):
        selector = {labels.INFERENCE_SERVICE: self.name, "component": component}
        return self.world.pods(selector, terminating=terminating)

    def host(self, *, canary=False):
        return self.status["url"].removeprefix("http://")

    async def settled(self, timeout=60):
        await self.world.until(lambda: is_ready(self.object), timeout)
        for component in self.object["spec"].keys() & {"predictor", "transformer"}:
            await Served(self.world, f"{self.name}-{component}").settled(timeout)
