"""One pass over a ClusterTopologyBinding."""

from contextlib import suppress

from controller.kube.errors import Forbidden, Invalid, NotFound
from controller.kube.objects import Key
from controller.planning.placement.bindings import plan_binding, topology_name
from controller.reconcilers.cluster import Cluster

_RETRY_SECONDS = 10.0


class BindingReconciler:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._controller = cluster.controller("clustertopologybinding", self._reconcile, workers=1)
        cluster.bindings.subscribe(lambda event: self._controller.enqueue(event.obj.metadata.key))
        cluster.kai_topologies.subscribe(lambda event: self._enqueue_all())
        cluster.kai_topologies.on_installed(self._enqueue_all)

    async def run(self) -> None:
        await self._controller.run()

    def _enqueue_all(self) -> None:
        for each in self._cluster.bindings.all():
            self._controller.enqueue(each.metadata.key)

    async def _reconcile(self, key: Key) -> float | None:
        cluster, writer = self._cluster, self._controller.writer(key)
        binding, topologies = cluster.bindings.get(key), cluster.kai_topologies
        if binding is None or binding.metadata.terminating:
            return None
        live, now, refusal = topologies.get(Key("", topology_name(binding))), cluster.clock(), ""
        plan = plan_binding(binding, live, refusal, now, has_kai=topologies.installed)
        try:
            if plan.delete:
                await writer.delete(topologies, plan.delete)
            elif plan.create:
                await writer.create(topologies, plan.create, strict=True)
        except (Forbidden, Invalid) as error:
            plan = plan_binding(binding, live, refusal := str(error), now, has_kai=True)
        if plan.status != binding.status:
            with suppress(NotFound):
                await writer.update_status(cluster.bindings, binding, plan.status)
        return _RETRY_SECONDS if refusal else None
