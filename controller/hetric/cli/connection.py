"""The options that say how to reach a controller, declared once for every command that needs them."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

lazy from hetric.client.client import Client

DEFAULT_ADDRESS = "127.0.0.1:50051"


def _option(variable: str, text: str, metavar: str = "FILE") -> Any:
    return typer.Option(envvar=f"HETRIC_{variable}", metavar=metavar, help=text, rich_help_panel="Connection")


def _connect(
    *,
    controller: Annotated[str, _option("CONTROLLER", "host:port or unix:PATH.", "ADDR")] = DEFAULT_ADDRESS,
    token_file: Annotated[Path | None, _option("TOKEN_FILE", "Holds the bearer token.")] = None,
    ca_file: Annotated[Path | None, _option("CA_FILE", "Use TLS, and trust this authority.")] = None,
    cert_file: Annotated[Path | None, _option("CERT_FILE", "This client's certificate, for mutual TLS.")] = None,
    key_file: Annotated[Path | None, _option("KEY_FILE", "That certificate's key.")] = None,
    server_name: Annotated[str | None, _option("SERVER_NAME", "The name in the server's certificate.", "NAME")] = None,
) -> Client:
    files = {"token_file": token_file, "ca_file": ca_file, "cert_file": cert_file, "key_file": key_file}
    return Client(controller, **files, server_name=server_name, timeout_s=60)


def connected(command: Callable[..., None]) -> Callable[..., None]:
    """Replaces a command's first parameter, a Client, with the connection options."""
    options = inspect.signature(_connect).parameters
    _, *own = inspect.signature(command).parameters.values()

    @wraps(command)
    def run(**arguments: Any) -> None:
        with _connect(**{name: arguments.pop(name) for name in options}) as client:
            command(client, **arguments)

    parameters = [*own, *options.values()]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    del run.__wrapped__
    return run
