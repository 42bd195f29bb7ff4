"""PodDisruptionBudgets, read as the Eviction API reads them."""

from dataclasses import dataclass

from muster.api import objects, selector
from muster.cluster.pods import Pod


@dataclass(eq=False, slots=True)
class Budget:
    namespace: str
    name: str
    selector: selector.Selector | None
    allowed: int
    spares_unready: bool
    """Whether a pod that is not ready may go without using up the budget."""

    @classmethod
    def of(cls, source: objects.DisruptionBudget) -> "Budget":
        meta, spec, status = source.metadata, source.spec, source.status
        healthy = status.current_healthy >= status.desired_healthy > 0
        return cls(
            meta.namespace,
            meta.name,
            None if spec.selector is None else selector.from_object(spec.selector),
            status.disruptions_allowed if status.observed_generation >= meta.generation else 0,
            spec.unhealthy_pod_eviction_policy == "AlwaysAllow" or healthy,
        )


class Budgets:
    def __init__(self) -> None:
        self.by_namespace: dict[str, dict[str, Budget]] = {}

    def update(self, namespace: str, name: str, source: objects.DisruptionBudget | None) -> None:
        budgets = self.by_namespace.setdefault(namespace, {})
        budgets.pop(name, None)
        if source:
            budgets[name] = Budget.of(source)
        if not budgets:
            del self.by_namespace[namespace]

    def _selecting(self, pod: Pod) -> list[Budget]:
        budgets = self.by_namespace.get(pod.namespace, {}).values()
        return [each for each in budgets if each.selector is not None and selector.matches(each.selector, pod.labels)]

    def covers(self, pod: Pod) -> bool:
        return bool(self._selecting(pod))

    def charged_for(self, pod: Pod) -> list[Budget]:
        """The budgets that evicting the pod would use. If there are several, the API refuses it outright."""
        if pod.namespace not in self.by_namespace or not pod.started:
            return []
        found = self._selecting(pod)
        return [] if len(found) == 1 and not pod.ready and found[0].spares_unready else found
