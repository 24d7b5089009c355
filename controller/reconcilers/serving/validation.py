"""Decides whether a spec may become the intent, and builds the sets of its new revisions."""

import re
from collections.abc import Container, Mapping
from dataclasses import dataclass, field

import msgspec

from controller.api.grove.podcliqueset import POD_CLIQUE_SET, SetSpec
from controller.api.grove.revision import with_defaults
from controller.api.grove.template import Template
from controller.api.kfservice.catalog import Catalog, CatalogError
from controller.api.kfservice.credentials import (
    SECRET_KEYS,
    SERVICE_ACCOUNT,
    SecretKeys,
    ServiceAccount,
)
from controller.api.kfservice.service import KFService, ModelSpec
from controller.api.kfservice.status import AcceptedSpec
from controller.api.kfservice.validation import InvalidField, check_inherited, storage_uri, validate
from controller.kube.client import Client
from controller.kube.errors import AlreadyExists, ApiError, Denied, Invalid, NotFound, Unavailable
from controller.kube.objects import Json, Key, ObjectMeta
from controller.planning.serving.children import encode_inherited, revision_set
from controller.planning.serving.credentials import (
    StorageEntry,
    account_settings,
    credentials_from,
    secrets_to_read,
    storage_entry,
)
from controller.planning.serving.refusals import blame, check_counts, check_set
from controller.planning.serving.revisions import intent_of, slot_revisions
from controller.planning.serving.templates import template_of
from controller.planning.workload.trial import trial_pods
from controller.reconcilers.cluster import Cluster
from controller.reconcilers.dry_run import try_pod


class Missing(Exception):
    """Something that a revision needs is not there yet."""


@dataclass(frozen=True)
class ServiceValidation:
    intent: AcceptedSpec | None  # None if the spec is invalid
    invalid: str = ""
    bodies: dict[str, Json] = field(default_factory=dict)  # by revision
    obstacles: dict[str, str] = field(default_factory=dict)  # by revision: why it has no body


async def validate_spec(
    cluster: Cluster,
    service: KFService,
    sets: Mapping[str, Template],
    need_no_set: Container[str],
    catalog: Catalog,
) -> ServiceValidation:
    """Revisions that have their set were checked when it was made, and cost no request."""
    try:
        validate(service)
        check_inherited(encode_inherited(service.metadata))
    except InvalidField as error:
        return ServiceValidation(None, str(error))
    bodies: dict[str, Json] = {}
    obstacles: dict[str, str] = {}
    for slot, revision in slot_revisions(service, sets).items():
        name, model = revision.revision, service.spec.slots[slot]
        try:
            if name in need_no_set:
                check_counts(model, name)
            elif name not in bodies:
                bodies[name] = await _build(cluster, service, name, model, catalog)
        except InvalidField as error:
            return ServiceValidation(None, str(error.under(f"spec.{slot}")))
        except (CatalogError, Missing, ApiError, Unavailable) as error:
            obstacles[name] = str(error)
    return ServiceValidation(intent_of(service, sets), bodies=bodies, obstacles=obstacles)


async def _build(
    cluster: Cluster, service: KFService, name: str, model: ModelSpec, catalog: Catalog
) -> Json:
    def body_with(secrets: list[SecretKeys]) -> Json:
        template = template_of(service.metadata, model, catalog, credentials_from(secrets))
        return revision_set(service.metadata, name, model, template)

    check_set(model, body_with([]))  # a fault in the spec is named before what is only missing
    body = body_with(await _secrets(cluster.client, service.metadata, model))
    await _try_set(cluster.client, model, body)
    await _try_pods(cluster, service.metadata, model, body)
    return body


async def _secrets(client: Client, service: ObjectMeta, model: ModelSpec) -> list[SecretKeys]:
    """Credentials are pinned, so a download waits for every Secret that its account lists."""
    key = Key(service.namespace, model.service_account_name or "default")
    try:
        account = await client.get(SERVICE_ACCOUNT, key)
    except NotFound:
        if model.service_account_name:
            raise Missing(f"the ServiceAccount {key} does not exist") from None
        account = ServiceAccount(ObjectMeta(key.name, key.namespace))
    if entry := storage_entry(service, storage_uri(model)):
        await _require_entry(client, service.namespace, entry)
        return [account_settings(account)]
    scheme, has_scheme, _ = storage_uri(model).partition("://")
    remote = bool(has_scheme) and scheme not in ("file", "pvc")
    if not (remote or model.custom):
        return []
    secrets = []
    for name, source in secrets_to_read(service, account).items():
        try:
            secrets.append(await client.get(SECRET_KEYS, Key(service.namespace, name)))
        except (NotFound, Invalid):  # an account may list any text as a name
            if remote:
                raise Missing(f"the Secret {name}, {source}, does not exist") from None
    return [*secrets, account_settings(account)]


async def _require_entry(client: Client, namespace: str, entry: StorageEntry) -> None:
    try:
        secret = await client.get(SECRET_KEYS, Key(namespace, entry.name))
    except (NotFound, Invalid):
        raise Missing(f"the Secret {entry.name} does not exist") from None
    if entry.key not in secret.keys:
        raise Missing(f"the Secret {entry.name} has no key {entry.key}")


async def _try_set(client: Client, model: ModelSpec, body: Json) -> None:
    metadata = body["metadata"]
    try:
        await client.create(POD_CLIQUE_SET, body, dry_run=True, strict=True)
    except AlreadyExists:
        raise Missing(f"another PodCliqueSet has the name {metadata['name']}") from None
    except ApiError as error:
        if isinstance(error, Invalid) and not isinstance(error, Denied):
            raise blame(model, *_fault(error)) from None
        raise Missing(f"its PodCliqueSet is refused: {error}") from None


async def _try_pods(cluster: Cluster, service: ObjectMeta, model: ModelSpec, body: Json) -> None:
    # The set has no UID before it is made.
    owner = msgspec.convert(body["metadata"] | {"uid": service.uid}, ObjectMeta)
    spec = with_defaults(msgspec.convert(body["spec"], SetSpec), None)
    pods = trial_pods(owner, spec, cluster.schedulers, cluster.settings.pods)
    for position, clique in enumerate(spec.template.cliques):
        try:
            await try_pod(cluster.client, pods[clique.name])
        except Denied as error:
            raise Missing(f"its pods are refused: {error}") from None
        except Invalid as error:
            path, problem = _fault(error)
            if path.startswith("metadata.") and not model.gang:  # it has only the KFService's keys
                raise Missing(f"its pods are refused: {path}: {problem}") from None
            path = re.sub(r"^spec\b", "spec.podSpec", path).removeprefix("metadata.")
            raise blame(model, f"spec.template.cliques[{position}].{path}", problem) from None
        except ApiError:
            continue  # such as a quota, which the set reports for as long as it lasts


def _fault(error: Invalid) -> tuple[str, str]:
    """The first field that the API server names, and what it says of it."""
    if error.causes and error.causes[0].field:
        return error.causes[0]
    if unknown := error.unknown_fields:
        return unknown[0], "unknown field"
    return "spec", error.message
