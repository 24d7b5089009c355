from datetime import UTC, datetime

from controller.api import labels
from controller.api.kfservice.routing import Routing
from controller.api.kserve.hosts import alias_of, outer_hosts
from controller.backends.gateway.specs import route_specs
from controller.kube.objects import Key, ObjectMeta, OwnerReference
from controller.planning.serving.gateway_routes import GatewaySettings, plan_routes
from controller.router.hosts import Address, Aliases


def component(name, namespace, day=1):
    owner = OwnerReference("serving.kserve.io/v1beta1", "InferenceService", name, "uid", True)
    return ObjectMeta(
        f"{name}-predictor",
        namespace,
        creation_timestamp=datetime(2026, 1, day, tzinfo=UTC),
        annotations={labels.ENTRY: "true"},
        owner_references=(owner,),
    )


def claimed(*services):
    aliases = Aliases()
    for each in services:
        aliases.claim(each, Routing(alias=alias_of(each), hosts=outer_hosts(each, "Example.com")))
    return aliases


def test_kserves_hosts_lead_to_the_entry_and_take_nothing_from_a_kfservice():
    iris, odd, long = (
        component("iris", "team"),
        component("a-canary", "b"),
        component("x", "n" * 62),
    )
    aliases = claimed(iris, odd, long)
    for host in ("iris-team.example.com.:80", "IRIS-predictor-team.example.com", "iris.team.svc"):
        assert aliases.find(host, ()) == Address(iris.key, canary=False)
    assert aliases.find("a-canary.b", ()) == Address(odd.key, canary=False)
    assert outer_hosts(long, "example.com")[0] == f"x.{long.namespace}.example.com"
    assert aliases.find("iris-team.other", ()).service == Key("other", "iris-team")
    assert aliases.find("iris.other", ()).service == Key("other", "iris")
    assert aliases.find("iris.team", {Key("team", "iris")}).service == Key("team", "iris")


def test_the_older_of_two_keeps_a_host_that_both_spell():
    older, younger = component("a-b", "c"), component("a", "b-c", day=2)
    for aliases in (claimed(older, younger), claimed(younger, older, older)):
        assert aliases.find("a-b-c.example.com", ()).service == older.key
        assert aliases.find("a.b-c.example.com", ()).service == younger.key
        aliases.release(older.key)
        assert aliases.find("a-b-c.example.com", ()).service == younger.key
        aliases.claim(younger, Routing())
        assert aliases.find("a-b-c.example.com", ()).service == Key("example", "a-b-c")


def test_a_gateways_route_has_the_same_hosts():
    iris, gateway = component("iris", "team"), GatewaySettings(Key("edge", "public"))
    routes = plan_routes(Routing(), set())
    specs = route_specs(iris, routes, gateway=gateway, domain="example.com", router_namespace="t")
    names = ["iris-predictor.team", "iris.team", "iris-team", "iris-predictor-team"]
    assert specs["iris-predictor"]["hostnames"] == [f"{each}.example.com" for each in names]
