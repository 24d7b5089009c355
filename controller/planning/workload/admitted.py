"""What a revision's pods ask for once admission has added sidecars, defaults and tolerations."""

import dataclasses
from collections.abc import Iterable, Mapping

from controller.api import labels
from controller.api.core.demand import Demand
from controller.api.core.pod import Pod
from controller.api.grove.revision import Revision


def as_admitted(revision: Revision, demands: Mapping[str, Demand]) -> Revision:
    """`demands` is by clique, and may leave some out."""
    if not demands:
        return revision
    return dataclasses.replace(revision, admitted={**revision.admitted, **demands})


def as_running(revision: Revision, pods: Iterable[Pod]) -> Revision:
    """Goes by a pod of each clique for which that is not known yet."""
    unknown = revision.clique_hashes.keys() - revision.admitted.keys()
    if not unknown:
        return revision
    seen = {pod.metadata.labels.get(labels.TEMPLATE_HASH): pod.demand for pod in pods}
    demands = {}
    for name in unknown:
        if real := seen.get(revision.clique_hashes[name]):
            demands[name] = like(revision.demands[name], real)
    return as_admitted(revision, demands)


def like(written: Demand, real: Demand) -> Demand:
    """A real pod's requests and tolerations hold for the next too. Its choice of nodes may not."""
    constraints = written.constraints._replace(tolerations=real.constraints.tolerations)
    return written._replace(requests=real.requests, constraints=constraints)
