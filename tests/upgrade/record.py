"""Records what format 1 stores in each state: `.venv/bin/python -m tests.upgrade.record`.

Each file in format1/ is one object as the API server returned it, without its managedFields.
"""

import asyncio
import json
import tempfile
from pathlib import Path

from tests.upgrade.release import FORMAT_1, unpack, world_of
from tests.upgrade.states import advance, every_state

FOLDER = Path(__file__).with_name("format1")


async def record(checkout):
    FOLDER.mkdir(exist_ok=True)
    async with world_of(checkout) as world:
        apps, drivers = every_state(world)
        await advance(drivers)
        await world.quiet(2)
        for app in apps:
            stored = await world.read(app.kind, app.name)
            stored["metadata"].pop("managedFields", None)
            (FOLDER / f"{app.name}.json").write_text(json.dumps(stored, indent=1) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(record(unpack(FORMAT_1, Path(folder))))
