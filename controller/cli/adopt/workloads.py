"""Finds the workloads of another operator, and judges each as the controller will."""

from dataclasses import dataclass

import msgspec

from controller.api.grove.podcliqueset import POD_CLIQUE_SET, PodCliqueSet
from controller.api.grove.revision import with_defaults
from controller.api.grove.validation import problems
from controller.cli.adopt.operators import GROVE, Operator
from controller.cli.manifest.schema import check
from controller.kube.client import Client, Document, untyped
from controller.kube.objects import Key, ObjectMeta
from controller.planning.adoption import grove
from controller.planning.adoption.plan import plan_adoption
from controller.reconcilers.adoption.read import read_found


@dataclass(frozen=True)
class Candidate:
    operator: Operator
    metadata: ObjectMeta
    set_key: Key  # of the PodCliqueSet whose status tells how it went
    pod_count: int
    problems: list[str]


async def find_candidates(client: Client, namespace: str) -> list[Candidate]:
    """Works with either operator's CRDs, so that it can be asked before anything is changed."""
    if not await client.serves(POD_CLIQUE_SET):
        return []
    sets = await client.list(untyped(POD_CLIQUE_SET), namespace)
    return [await _judge_set(client, each) for each in sets if _is_groves(each)]


def _is_groves(stored: Document) -> bool:
    """Its finalizer is the first thing that Grove adds, and the last that an adoption removes."""
    return grove.has_finalizer(stored.metadata) and "accepted" not in stored.body.get("status", {})


async def _judge_set(client: Client, stored: Document) -> Candidate:
    metadata = stored.metadata
    if faults := unstorable(GROVE, stored):
        return Candidate(GROVE, metadata, metadata.key, 0, faults)
    written = msgspec.convert(stored.body | {"status": {}}, PodCliqueSet)
    return await _judge(client, GROVE, metadata, written)


async def _judge(
    client: Client, operator: Operator, metadata: ObjectMeta, written: PodCliqueSet
) -> Candidate:
    owner, spec = written.metadata, with_defaults(written.spec, None)
    if faults := list(problems(owner, spec)):
        return Candidate(operator, metadata, owner.key, 0, faults)
    plan = plan_adoption(owner, spec, await read_found(client, owner))
    return Candidate(operator, metadata, owner.key, plan.pod_count, plan.problems)


def unstorable(operator: Operator, stored: Document) -> list[str]:
    """The fields that our CRD would refuse, or drop because it doesn't know them."""
    if stored.metadata.terminating:
        return ["it is being deleted"]
    body = {"metadata": {"name": stored.metadata.name}, "spec": stored.body.get("spec")}
    return check(operator.crd, body, None)[1]
