"""An EndpointSlice refuses loopback addresses, so these tests have a network of their own."""

from functools import partial

from controller.local import tools
from tests.harness import isolation

CRDS = isolation.REPOSITORY.parent / "shared" / "crds" / "gateway-api"
TRAEFIK = tools.Package("traefik", "3.7.1")
POD_NETWORK = "10.244.0.0/16"
ROUTER_HOST = "10.245.0.1"

isolated = partial(
    isolation.isolated,
    packages=[TRAEFIK],
    skip="" if CRDS.is_dir() else f"Gateway API's CRDs are not in {CRDS}",
)


def raise_network():
    """Makes every address of the pods' and the router's networks local."""
    isolation.raise_loopback()
    isolation.add_ipv4_network("10.244.0.1", "255.254.0.0")
