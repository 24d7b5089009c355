"""The names of a PodCliqueSet's children. They are Grove's, and public."""

from collections.abc import Container
from itertools import count

from controller.api.hashing import content_hash


def set_replica(set_name: str, replica: int) -> str:
    """Also the name of its base gang and of its headless Service."""
    return f"{set_name}-{replica}"


def component(set_name: str, replica: int, name: str) -> str:
    """A standalone PodClique or a PodCliqueScalingGroup."""
    return f"{set_name}-{replica}-{name}"


def member(group: str, group_replica: int, clique: str) -> str:
    return f"{group}-{group_replica}-{clique}"


def scaled_gang(group: str, group_replica: int, base_replicas: int) -> str:
    """Under `keepSurge`, a replica outside the base gang can have one of its first indices."""
    if group_replica < base_replicas:
        return f"{group}-{group_replica}-low"
    return f"{group}-{group_replica - base_replicas}"


def revision(set_name: str, revision_hash: str) -> str:
    return f"{set_name}-{revision_hash}"


def revision_service(set_replica: str, revision_hash: str) -> str:
    """This one is Tidegate's own."""
    return f"{set_replica}-{revision_hash}"


def pod(set_uid: str, clique: str, index: int, unit_hash: str, taken: Container[str]) -> str:
    """Looks generated, but a create that is sent twice asks for the same name and fails."""
    suffixes = (content_hash([set_uid, clique, index, unit_hash, salt], 5) for salt in count())
    return next(name for suffix in suffixes if (name := f"{clique}-{suffix}") not in taken)
