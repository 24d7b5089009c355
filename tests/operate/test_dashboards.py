import pytest

from dashboards.render import FOLDER, rendered
from tests.operate import shipped


def test_the_committed_files_are_what_the_builders_make():
    committed = {path.name: path.read_text() for path in FOLDER.glob("*.json")}
    assert committed == rendered(), "stale: run `python -m dashboards`"


@pytest.mark.parametrize("file", shipped.dashboards())
def test_every_panel_follows_the_variables(file):
    dashboard = shipped.dashboards()[file]
    variables = [each["name"] for each in dashboard["templating"]["list"]]
    assert variables == ["datasource", "namespace", "name"]
    panels = dashboard["panels"]
    assert len({panel["id"] for panel in panels}) == len(panels)
    for panel in (each for each in panels if each["type"] != "row"):
        assert panel["datasource"]["uid"] == "${datasource}"
        assert all('namespace=~"$namespace"' in each["expr"] for each in panel["targets"])
