"""Finds the workloads of another operator, and judges each as the controller will."""

from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from controller.api.grove.podcliqueset import POD_CLIQUE_SET, PodCliqueSet
from controller.api.grove.revision import with_defaults
from controller.api.grove.validation import problems
from controller.api.lws import identity, validation
from controller.api.lws.leaderworkerset import LeaderWorkerSet
from controller.cli.adopt.operators import GROVE, LEADER_WORKER_SET, Operator
from controller.cli.manifest.schema import check
from controller.cli.snapshot import get_or_none
from controller.kube.client import Client, Document, untyped
from controller.kube.objects import Key, ObjectMeta
from controller.planning.adoption import grove
from controller.planning.adoption.plan import plan_adoption
from controller.planning.kinds.leaderworkerset import in_own_terms, set_for
from controller.reconcilers.adoption.read import is_held_by_stateful_sets, read_found


@dataclass(frozen=True)
class Candidate:
    operator: Operator
    metadata: ObjectMeta
    set_key: Key  # of the PodCliqueSet whose status tells how it went
    pod_count: int
    problems: list[str]


async def find_candidates(client: Client, namespace: str) -> list[Candidate]:
    """Works with either operator's CRDs, so that it can be asked before anything is changed."""
    found = []
    if await client.serves(POD_CLIQUE_SET):
        sets = await client.list(untyped(POD_CLIQUE_SET), namespace)
        found += [await _judge_set(client, each) for each in sets if _is_groves(each)]
    if await client.serves(resource := LEADER_WORKER_SET.crd.resource):
        for each in await client.list(untyped(resource), namespace):
            if await is_held_by_stateful_sets(client, each.metadata):
                found.append(await _judge_leader_worker_set(client, each))
    return found


def _is_groves(stored: Document) -> bool:
    """Its finalizer is the first thing that Grove adds, and the last that an adoption removes."""
    return grove.has_finalizer(stored.metadata) and "accepted" not in stored.body.get("status", {})


async def _judge_set(client: Client, stored: Document) -> Candidate:
    metadata = stored.metadata
    if faults := unstorable(GROVE, stored):
        return Candidate(GROVE, metadata, metadata.key, 0, faults)
    written = msgspec.convert(stored.body | {"status": {}}, PodCliqueSet)
    return await _judge(client, GROVE, metadata, written)


async def _judge_leader_worker_set(client: Client, stored: Document) -> Candidate:
    metadata, operator = stored.metadata, LEADER_WORKER_SET
    key = Key(metadata.namespace, identity.set_name(metadata.name))
    if faults := unstorable(operator, stored):
        return Candidate(operator, metadata, key, 0, faults)
    written = msgspec.convert(stored.body | {"status": {}}, LeaderWorkerSet)
    wanted, faults = set_for(written), list(validation.problems(written))
    if (parent := metadata.controller) and parent.kind == "DisaggregatedSet":
        faults.append(
            f"it belongs to the DisaggregatedSet {parent.name}, which Tidegate doesn't serve"
        )
    if owned := await get_or_none(client, POD_CLIQUE_SET, key):
        if owned.metadata.controller != wanted.metadata.controller:
            faults.append(f"it needs the name of the PodCliqueSet {key.name}")
        wanted = replace(wanted, metadata=owned.metadata)
    if faults:
        return Candidate(operator, metadata, key, 0, faults)
    judged = await _judge(client, operator, metadata, wanted)
    judged.problems[:] = dict.fromkeys(in_own_terms(each, written) for each in judged.problems)
    return judged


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
