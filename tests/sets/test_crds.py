"""The committed CRDs are what the types generate, and explain every field."""

import pytest

from controller.api.crds import CRDS, OPTIONAL_CRDS, crd_files
from controller.local.control_plane import manifests_folder


def test_the_crds_are_not_stale():
    folder = manifests_folder()
    paths = {*(folder / "crds").iterdir(), *folder.glob("*/*.*.io.yaml")}
    committed = {str(path.relative_to(folder)): path.read_text("utf-8") for path in paths}
    assert committed == crd_files(), "run `make crds`"


def undescribed(schema, path):
    for name, field in schema.get("items", schema).get("properties", {}).items():
        if "description" not in field:
            yield f"{path}.{name}"
        yield from undescribed(field, f"{path}.{name}")


@pytest.mark.parametrize("crd", [*CRDS, *OPTIONAL_CRDS], ids=lambda crd: crd.name)
def test_every_field_has_a_description(crd):
    root = crd.manifest()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]
    assert [*undescribed(root["spec"], "spec"), *undescribed(root["status"], "status")] == []
