"""Runs a test's function where `tritonclient` and `kserve` are installed.

Their pins conflict with the model servers', so they have a virtual environment of their own.
"""

import asyncio
import inspect
import json
import tempfile
import textwrap
from pathlib import Path

from controller.local.programs import local_environment

PYTHON = Path(__file__).parents[2] / ".venv/clients/bin/python"
_CALL = """
import asyncio, inspect, json, pathlib, sys
result = {name}(*json.loads(sys.argv[1]))
result = asyncio.run(result) if inspect.iscoroutine(result) else result
pathlib.Path("result.json").write_text(json.dumps(result))
"""


async def with_clients(function, *arguments, env=None):
    """Only the function's source is sent, so it must do its own imports. It may be async.

    Its arguments and its result are JSON. Its home is empty, so it finds no kubeconfig there.
    """
    assert PYTHON.exists(), "run `make clients` first"
    source = textwrap.dedent(inspect.getsource(function)) + _CALL.format(name=function.__name__)
    with tempfile.TemporaryDirectory() as home:
        script = Path(home, "script.py")
        script.write_text(source)
        process = await asyncio.create_subprocess_exec(
            *(PYTHON, "-I", script, json.dumps(arguments)),
            cwd=home,
            env=local_environment() | {"HOME": home} | (env or {}),
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        try:
            output, _ = await process.communicate()
        finally:
            if process.returncode is None:
                process.kill()
                await process.wait()
        assert process.returncode == 0, output.decode(errors="replace")
        return json.loads(Path(home, "result.json").read_text())
