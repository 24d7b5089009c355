"""Turns the builders into the text of the committed files."""

from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from dashboards import health, rollouts, traffic

FOLDER = Path(__file__).parent


def rendered() -> dict[str, str]:
    encoder = JSONEncoder(sort_keys=True, indent=2)
    built = [each.dashboard().build() for each in (rollouts, traffic, health)]
    for dashboard in built:  # the SDK numbers no panel, and links to one need a stable id
        for number, panel in enumerate(dashboard.panels or (), start=1):
            panel.id_val = number
    return {f"{each.uid}.json": encoder.encode(each) + "\n" for each in built}
