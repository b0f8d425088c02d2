"""Which machine template a pool should have. A new name replaces every Machine."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from hcp_controller.api.names import POOL
from hcp_controller.kube.apply import Ensure, Remove, Step
from hcp_controller.kube.objects import Obj, dig
from hcp_controller.nodepool.capi.templates import USUAL_KINDS, is_same_template, template_of
from hcp_controller.nodepool.platforms import agent, aws, azure
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.sources import TEMPLATES
from hcp_controller.nodepool.stored.fingerprint import Input, Unusable, fingerprint
from hcp_controller.nodepool.stored.names import NAMED_TEMPLATE
from hcp_controller.nodepool.stored.state import Revision, TemplateRef
from hcp_controller.release.model import Release


class _Builder(NamedTuple):
    build: Callable[[Snapshot, Release | None], Obj | Unusable]
    # What the spec says about the machines, free of defaults and of all that `build` does not set.
    meaning: Callable[[Obj], Obj]
    # What stock sets for fields that we do not act on. A new template takes it over from the old one,
    # so that a resized spot pool stays a spot pool.
    inherited: tuple[str, ...] = ()


_BUILDERS = {
    "Agent": _Builder(agent.build, agent.meaning),
    "AWS": _Builder(
        aws.build,
        aws.meaning,
        (
            "capacityReservationId",
            "capacityReservationPreference",
            "marketType",
            "publicIP",
            "spotMarketOptions",
            "tenancy",
        ),
    ),
    "Azure": _Builder(azure.build, azure.meaning, ("identity", "userAssignedIdentities")),
}
_REFERENCE = re.compile(r"(?:(?:([a-z0-9.-]+/v[a-z0-9]+)/)?([A-Z][A-Za-z0-9]*)/)?([a-z0-9][a-z0-9.-]{0,252})")


@dataclass(frozen=True, slots=True)
class Template:
    ref: TemplateRef  # the name it gets if it is made now; an equal template keeps the name it has
    fingerprint: str
    spec: Obj | None = None  # None for a template that somebody else provides


def wanted_template(snapshot: Snapshot, release: Release | None) -> Template | Unusable | None:
    """None for a pool that needs no template."""
    pool, platform = snapshot.pool, snapshot.pool.spec.platform.type
    if not pool.has_machines:
        return None
    if NAMED_TEMPLATE in pool.metadata.annotations or platform not in _BUILDERS:
        provided = _provided(snapshot)
        return (
            provided if isinstance(provided, Unusable) else Template(provided, fingerprint(provided.dump()))
        )
    builder = _BUILDERS[platform]
    spec = builder.build(snapshot, release)
    if isinstance(spec, Unusable):
        return spec
    digest, (api_version, kind) = fingerprint(builder.meaning(spec)), USUAL_KINDS[platform]
    in_use = _spec_in_use(snapshot) or {}
    inherited = {field: in_use[field] for field in builder.inherited if field in in_use}
    ref = TemplateRef(api_version=api_version, kind=kind, name=f"{pool.metadata.name}-{digest[:8]}")
    return Template(ref, digest, inherited | spec)


def _provided(snapshot: Snapshot) -> TemplateRef | Unusable:
    platform, in_use = snapshot.pool.spec.platform.type, template_of(snapshot)
    named = snapshot.pool.metadata.annotations.get(NAMED_TEMPLATE)
    if named is None:
        return in_use or Unusable(
            f"no template is built for platform {platform}; name one in {NAMED_TEMPLATE}"
        )
    usual = (in_use.api_version, in_use.kind) if in_use else USUAL_KINDS.get(platform, ("", ""))
    if match := _REFERENCE.fullmatch(named.strip()):
        api_version, kind = match[1] or usual[0], match[2] or usual[1]
        if api_version and kind:
            return TemplateRef(api_version=api_version, kind=kind, name=match[3])
    return Unusable(f"{NAMED_TEMPLATE} must be a template's name or, in full, GROUP/VERSION/KIND/NAME")


def _spec_in_use(snapshot: Snapshot) -> Obj | None:
    ref = template_of(snapshot)
    spec: Obj | None = (
        dig(snapshot.owned.templates.get(ref.name), "spec", "template", "spec") if ref else None
    )
    return spec


def in_use_means_the_same(snapshot: Snapshot, wanted: Template) -> bool:
    """Whether the template that the workload names would make the same machines as `wanted`."""
    if wanted.spec is None:
        return is_same_template(template_of(snapshot), wanted.ref)
    current, meaning = _spec_in_use(snapshot), _BUILDERS[snapshot.pool.spec.platform.type].meaning
    return current is not None and meaning(current) == meaning(wanted.spec)


def template_steps(snapshot: Snapshot, wanted: Template | None, target: Revision) -> Iterator[Step]:
    """Create the target's template if it is missing."""
    pool, ref = snapshot.pool, target.template
    if wanted is None or wanted.spec is None or ref is None or ref.name in snapshot.owned.templates:
        return
    if wanted.fingerprint == target.inputs.get(Input.MACHINE_TEMPLATE):
        kind = TEMPLATES[pool.spec.platform.type].kind
        metadata = {"annotations": {POOL: str(pool.metadata.key)}}
        spec = {"template": {"spec": wanted.spec}}
        yield Ensure(kind, kind.new(pool.control_plane_namespace, ref.name, metadata, spec=spec), None)


def template_chores(snapshot: Snapshot, target: Revision) -> Iterator[Step]:
    """Remove the templates that nothing names any more, and keep AWS's tags current."""
    owned, platform = snapshot.owned, snapshot.pool.spec.platform.type
    workloads = filter(None, (owned.workload, *owned.machine_sets))
    refs = (target.template, *(each.machine_spec.infrastructure for each in workloads))
    used = {ref.name for ref in refs if ref}
    for name, template in owned.templates.items():
        if name not in used:
            yield Remove(TEMPLATES[platform].kind, template)
    if platform == "AWS" and target.template and NAMED_TEMPLATE not in snapshot.pool.metadata.annotations:
        yield from aws.tag_steps(snapshot, owned.templates.get(target.template.name))
