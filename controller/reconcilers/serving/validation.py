"""Decides whether a spec may become the intent, and builds the sets of its new revisions."""

import re
from collections.abc import Container
from dataclasses import dataclass, field

from controller.api.core.pod import POD
from controller.api.grove.podcliqueset import POD_CLIQUE_SET
from controller.api.kfservice.catalog import Catalog, CatalogError
from controller.api.kfservice.credentials import SECRET_KEYS, SERVICE_ACCOUNT, SecretKeys
from controller.api.kfservice.service import KFService, ModelSpec
from controller.api.kfservice.status import AcceptedSpec
from controller.api.kfservice.validation import InvalidField, check_inherited, storage_uri, validate
from controller.kube.client import Client
from controller.kube.errors import AlreadyExists, ApiError, Invalid, NotFound, Unavailable
from controller.kube.objects import Json, Key
from controller.planning.serving.children import encode_inherited, revision_set
from controller.planning.serving.credentials import credentials_from
from controller.planning.serving.refusals import blame, check_set
from controller.planning.serving.revisions import intent_of, revision_name
from controller.planning.serving.templates import template_of


class Missing(Exception):
    """Something that a revision needs is not there yet."""


@dataclass(frozen=True)
class ServiceValidation:
    intent: AcceptedSpec | None  # None if the spec is invalid
    invalid: str = ""
    bodies: dict[str, Json] = field(default_factory=dict)  # by revision
    obstacles: dict[str, str] = field(default_factory=dict)  # by revision: why it has no body


async def validate_spec(
    client: Client, service: KFService, need_no_set: Container[str], catalog: Catalog
) -> ServiceValidation:
    """Revisions that have their set were checked when it was made, and cost no request."""
    try:
        validate(service)
        check_inherited(encode_inherited(service.metadata))
    except InvalidField as error:
        return ServiceValidation(None, str(error))
    bodies: dict[str, Json] = {}
    obstacles: dict[str, str] = {}
    for slot, model in service.spec.slots.items():
        name = revision_name(service.metadata, model)
        if name in need_no_set or name in bodies:
            continue
        try:
            bodies[name] = await _build(client, service, name, model, catalog)
        except InvalidField as error:
            return ServiceValidation(None, str(error.under(f"spec.{slot}")))
        except (CatalogError, Missing, ApiError, Unavailable) as error:
            obstacles[name] = str(error)
    return ServiceValidation(intent_of(service), bodies=bodies, obstacles=obstacles)


async def _build(
    client: Client, service: KFService, name: str, model: ModelSpec, catalog: Catalog
) -> Json:
    def body_with(secrets: list[SecretKeys]) -> Json:
        template = template_of(service.metadata, model, catalog, credentials_from(secrets))
        return revision_set(service.metadata, name, model, template)

    check_set(model, body_with([]))  # a fault in the spec is named before what is only missing
    body = body_with(await _secrets(client, service.metadata.namespace, model))
    await _dry_run(client, model, body)
    return body


async def _secrets(client: Client, namespace: str, model: ModelSpec) -> list[SecretKeys]:
    """Credentials are pinned, so a download waits for every Secret that its account lists."""
    key = Key(namespace, model.service_account_name or "default")
    try:
        account = await client.get(SERVICE_ACCOUNT, key)
    except NotFound:
        if model.service_account_name:
            raise Missing(f"the ServiceAccount {key} does not exist") from None
        return []
    scheme, has_scheme, _ = storage_uri(model).partition("://")
    remote = bool(has_scheme) and scheme not in ("file", "pvc")
    secrets = []
    for reference in account.secrets if remote or model.custom else ():
        try:
            if reference.name:
                secrets.append(await client.get(SECRET_KEYS, Key(namespace, reference.name)))
        except (NotFound, Invalid):  # an account may list any text as a name
            if remote:
                text = (
                    f"the Secret {reference.name}, listed by ServiceAccount {key}, does not exist"
                )
                raise Missing(text) from None
    return secrets


async def _dry_run(client: Client, model: ModelSpec, body: Json) -> None:
    metadata = body["metadata"]
    try:
        await client.create(POD_CLIQUE_SET, body, dry_run=True, strict=True)
    except Invalid as error:
        raise blame(model, *_fault(error)) from None
    except AlreadyExists:
        raise Missing(f"another PodCliqueSet has the name {metadata['name']}") from None
    except ApiError as error:
        raise Missing(f"its PodCliqueSet is refused: {error}") from None
    for position, clique in enumerate(body["spec"]["template"]["cliques"]):
        keys = {part: clique.get(part, {}) for part in ("labels", "annotations")}
        identity = {"generateName": f"{metadata['name']}-", "namespace": metadata["namespace"]}
        pod = {"metadata": identity | keys, "spec": clique["spec"]["podSpec"]}
        try:
            await client.create(POD, pod, dry_run=True, strict=True)
        except Invalid as error:
            path, problem = _fault(error)
            path = re.sub(r"^spec\b", "spec.podSpec", path).removeprefix("metadata.")
            raise blame(model, f"spec.template.cliques[{position}].{path}", problem) from None
        except ApiError:
            continue  # a quota or a policy, which the set reports for as long as it lasts


def _fault(error: Invalid) -> tuple[str, str]:
    """The first field that the API server names, and what it says of it."""
    if error.causes and error.causes[0].field:
        return error.causes[0]
    if unknown := error.unknown_fields:
        return unknown[0], "unknown field"
    return "spec", error.message
