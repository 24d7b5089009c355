"""Entry point of `tidegate` and `kubectl tidegate`."""

import sys
from importlib import import_module
from io import TextIOWrapper
from typing import Annotated

import typer

from controller.cli.signals import end_on_sigterm
from controller.failure import Failure

# Command name to "module:attribute", a function or a Typer group. Only the command that was asked
# for is imported, so a model server never pays for the Kubernetes client.
COMMANDS = {
    "controller": "controller:controller",
    "router": "router:router",
    "serve": "serve:serve",
    "download": "download:download",
    "local": "local:local",
    "demo": "demo.command:demo",
    "status": "status:status",
    "plan": "plan.command:plan",
    "pause": "steer:pause",
    "resume": "steer:resume",
    "abort": "steer:abort",
    "retry": "steer:retry",
    "promote": "steer:promote",
    "history": "history:history",
    "undo": "history:undo",
    "adopt": "adopt.command:adopt",
}
KUBECTL_FLAGS = ("-n", "--namespace", "--context", "--kubeconfig")


def command_first(arguments: list[str]) -> list[str]:
    """Moves kubectl's flags from before the command to just after it, where they are declared."""
    start = 0
    while start < len(arguments):
        word = arguments[start]
        if word in KUBECTL_FLAGS:
            start += 2
        elif word.partition("=")[0] in KUBECTL_FLAGS or word.startswith("-n"):
            start += 1
        else:
            break
    return [*arguments[start : start + 1], *arguments[:start], *arguments[start + 1 :]]


def build_app(arguments: list[str]) -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )

    @app.callback()
    def tidegate(
        version: Annotated[
            bool,
            typer.Option("--version", callback=_version, is_eager=True, help="Print the version."),
        ] = False,
    ) -> None:
        """Update model servers on Kubernetes with canaries and surge replicas.

        kubectl's -n, --context and --kubeconfig go before or after the command.
        """

    asked = [name for name in arguments[:1] if name in COMMANDS]
    for name in asked or COMMANDS:
        module, attribute = COMMANDS[name].split(":")
        command = getattr(import_module(f"controller.cli.{module}"), attribute)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"tidegate {version('tidegate')}")
        raise typer.Exit


def main() -> None:
    end_on_sigterm()
    arguments = command_first(sys.argv[1:])
    if isinstance(sys.stdout, TextIOWrapper):  # a cluster's text may not fit the locale
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        build_app(arguments)(arguments, prog_name="tidegate")
    except Failure as failure:
        from controller.cli.page import printable

        print(f"tidegate: {printable(str(failure))}", file=sys.stderr)
        sys.exit(failure.exit_code)
