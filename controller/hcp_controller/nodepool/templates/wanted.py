"""Which machine template a pool should have. A new name replaces every Machine."""

from collections.abc import Iterator
from dataclasses import dataclass

from hcp_controller.api.names import POOL
from hcp_controller.kube.apply import Ensure, Remove, Step
from hcp_controller.kube.objects import Obj, dig
from hcp_controller.nodepool.fingerprint import Input, Unusable, fingerprint, without_empties
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.sources import TEMPLATES
from hcp_controller.nodepool.state import Revision, TemplateRef


@dataclass(frozen=True, slots=True)
class Template:
    ref: TemplateRef  # the name it gets if it is made now; an equal template keeps the name it has
    fingerprint: str
    spec: Obj | None = None  # None for a template that somebody else provides


def template_of(workload: Obj | None) -> TemplateRef | None:
    ref = dig(workload, "spec", "template", "spec", "infrastructureRef", default={})
    if not ref.get("name"):
        return None
    return TemplateRef(api_version=ref.get("apiVersion", ""), kind=ref.get("kind", ""), name=ref["name"])


def wanted_template(snapshot: Snapshot) -> Template | Unusable | None:
    """None for a pool that needs no template."""
    pool = snapshot.pool
    if not pool.has_machines:
        return None
    if pool.spec.platform.type != "Agent":
        return Unusable(f"machine templates are not built for platform {pool.spec.platform.type}")
    selector = pool.spec.platform.agent.get("agentLabelSelector")
    spec = {} if selector is None else {"agentLabelSelector": selector}
    digest, kind = fingerprint(_meaning(spec)), TEMPLATES["Agent"].kind
    ref = TemplateRef(api_version=kind.api_version, kind=kind.name, name=f"{pool.metadata.name}-{digest[:8]}")
    return Template(ref, digest, spec)


def _meaning(spec: Obj) -> Obj:
    """An empty label value selects like any other, and the order of requirements selects nothing."""
    selector = dig(spec, "agentLabelSelector", default={})
    requirements = (
        without_empties(item | {"values": sorted(set(item.get("values") or ()))})
        for item in selector.get("matchExpressions") or ()
    )
    parts = {
        "matchLabels": selector.get("matchLabels"),
        "matchExpressions": sorted(requirements, key=fingerprint),
    }
    meaning: Obj = without_empties(spec)
    if present := {field: value for field, value in parts.items() if value}:
        meaning["agentLabelSelector"] = present
    return meaning


def in_use_means_the_same(snapshot: Snapshot, wanted: Template) -> bool:
    """Whether the template that the workload names would make the same machines as `wanted`."""
    ref = template_of(snapshot.owned.workload)
    if ref is None or wanted.spec is None:
        return ref == wanted.ref
    current = dig(snapshot.owned.templates.get(ref.name), "spec", "template", "spec")
    return current is not None and _meaning(current) == _meaning(wanted.spec)


def template_steps(
    snapshot: Snapshot, wanted: Template | Unusable | None, target: Revision
) -> Iterator[Step]:
    """Create the target's template if it is missing. Templates are never edited."""
    if not isinstance(wanted, Template) or wanted.spec is None or target.template is None:
        return
    if target.template.name not in snapshot.owned.templates and wanted.fingerprint == target.inputs.get(
        Input.MACHINE_TEMPLATE
    ):
        pool, kind = snapshot.pool, TEMPLATES[snapshot.pool.spec.platform.type].kind
        metadata = {"annotations": {POOL: str(pool.metadata.key)}}
        spec = {"template": {"spec": wanted.spec}}
        yield Ensure(
            kind, kind.new(pool.control_plane_namespace, target.template.name, metadata, spec=spec), None
        )


def unused_templates(snapshot: Snapshot, target: Revision) -> Iterator[Step]:
    owned = snapshot.owned
    refs = (target.template, *map(template_of, (owned.workload, *owned.machine_sets)))
    used = {ref.name for ref in refs if ref}
    for name, template in owned.templates.items():
        if name not in used:
            yield Remove(TEMPLATES[snapshot.pool.spec.platform.type].kind, template)
