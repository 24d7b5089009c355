"""PodGang: pods that are placed whole or not at all."""

from typing import Annotated

import msgspec

from controller.api.conditions import Conditions
from controller.api.schema import UNSUPPORTED, Column, Crd, doc
from controller.kube.objects import Json, Model, ObjectMeta, Resource


class PodReference(Model, frozen=True, gc=False):
    """A pod of the gang."""

    namespace: Annotated[str, doc("Its namespace.")]
    name: Annotated[str, doc("Its name.")]


class PodGroup(Model, frozen=True):
    """One PodClique's part in the gang."""

    name: Annotated[str, doc("The PodClique.")]
    min_replicas: Annotated[int, doc("How many of its pods the gang needs.")]
    pod_references: Annotated[tuple[PodReference, ...], doc("Its pods that are not terminating.")]
    topology_constraint: Annotated[Json | None, UNSUPPORTED] = None


class GangSpec(Model, frozen=True):
    """Who is in the gang."""

    podgroups: Annotated[tuple[PodGroup, ...], doc("One entry for each PodClique.")]
    priority_class_name: Annotated[str, doc("Orders gangs that wait for room.")] = ""
    topology_constraint: Annotated[Json | None, UNSUPPORTED] = None


class GangStatus(Model, frozen=True):
    """How far the gang has come."""

    phase: Annotated[
        str,
        doc(
            "Pending until placed, then Starting until ready.",
            enum=["Pending", "Starting", "Running"],
        ),
    ] = ""
    conditions: Conditions = ()


class PodGang(Model, frozen=True):
    """Pods that are placed whole or not at all. Made by a PodCliqueSet."""

    metadata: ObjectMeta
    spec: GangSpec
    status: GangStatus = GangStatus()


POD_GANG = Resource(
    "scheduler.grove.io/v1alpha1", "PodGang", "podgangs", msgspec.json.Decoder(PodGang).decode
)
CRD = Crd(POD_GANG, PodGang, "pg", [Column("Phase", "string", ".status.phase")])
