"""Entry point of `tidegate` and `kubectl tidegate`."""

import sys
from importlib import import_module

import typer

from controller.failure import Failure

# Command name to "module:attribute", a function or a Typer group. Only the command that was asked
# for is imported, so a model server never pays for the Kubernetes client.
COMMANDS = {
    "controller": "controller:controller",
    "router": "router:router",
    "serve": "serve:serve",
    "download": "download:download",
    "local": "local:local",
    "demo": "demo:demo",
    "status": "status:status",
    "plan": "plan:plan",
    "pause": "steer:pause",
    "resume": "steer:resume",
    "abort": "steer:abort",
    "retry": "steer:retry",
    "promote": "steer:promote",
    "history": "history:history",
    "undo": "history:undo",
}


def build_app(arguments: list[str]) -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

    @app.callback()
    def tidegate() -> None:
        """Update model servers on Kubernetes with canaries and surge replicas."""

    asked = [name for name in arguments[:1] if name in COMMANDS]
    for name in asked or COMMANDS:
        module, attribute = COMMANDS[name].split(":")
        command = getattr(import_module(f"controller.cli.{module}"), attribute)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main() -> None:
    try:
        build_app(sys.argv[1:])(prog_name="tidegate")
    except Failure as failure:
        print(f"tidegate: {failure}", file=sys.stderr)
        sys.exit(failure.exit_code)
