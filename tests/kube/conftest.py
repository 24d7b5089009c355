from contextlib import AsyncExitStack

import pytest

from controller.kube.client import connect, decode_bare
from controller.kube.informer import Informer
from controller.kube.objects import Resource
from tests.harness.fault_proxy import fault_proxy
from tests.kube.support import CRDS, MAPS, OURS, install, running, until, widgets


@pytest.fixture
async def namespace(client):
    """As the shared fixture, without its kubectl calls: most of these tests take milliseconds."""

    namespaces = Resource("v1", "Namespace", "namespaces", decode_bare, namespaced=False)
    accounts = Resource("v1", "ServiceAccount", "serviceaccounts", decode_bare)
    made = await client.create(namespaces, {"metadata": {"generateName": "kube-test-"}})
    name = made.metadata.name
    account = {"metadata": {"name": "default", "namespace": name}}
    await client.patch(accounts, client.key_of(accounts, account), account, kind="apply")
    yield name
    client.write_guard = None  # an elector leaves its guard in place
    await client.delete(namespaces, made.metadata.key)


@pytest.fixture
async def proxy(control_plane, tmp_path):
    async with fault_proxy(control_plane.kubeconfig, tmp_path) as proxy:
        yield proxy


@pytest.fixture
async def proxied(proxy):
    """An administrator's client that goes through `proxy`."""
    async with connect(proxy.kubeconfig) as client:
        yield client


@pytest.fixture
async def widget_kind(client, namespace):
    kind = widgets(namespace)
    crd = await install(client, kind)
    yield kind
    await client.delete(CRDS, crd.metadata.key)


@pytest.fixture
async def inform(proxy, proxied, namespace):
    """Starts an informer behind `proxy`, and returns it once it is watching."""
    async with AsyncExitStack() as stack:

        async def start(resource=MAPS, **options):
            options.setdefault("labels", OURS if resource.kind == "ConfigMap" else "")
            informer = Informer(proxied, resource, namespace=namespace, **options)
            informer.events = []
            informer.subscribe(informer.events.append)
            await stack.enter_async_context(running(informer.run()))
            await until(informer.synced.is_set)
            await until(lambda: proxy.watching(resource.plural) or not informer.installed)
            return informer

        yield start
