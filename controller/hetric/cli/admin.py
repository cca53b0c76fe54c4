"""Commands that change or fetch a running controller's networks."""

import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from hetric.cli.connection import connected
from hetric.cli.errors import printable
from hetric.core.errors import InvalidArgument, NotFound, Unavailable
from hetric.core.limits import MAX_EXPORT_BYTES
lazy from hetric.client.client import Client

NetworkName = Annotated[str, typer.Argument(metavar="NETWORK", help="The network's name.")]
NetworkFiles = Annotated[list[Path], typer.Argument(metavar="FILE...", help="Network files, in YAML.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def _say(text: str) -> None:
    print(printable(text))


@connected
def apply(
    client: Client,
    files: NetworkFiles,
    reset_learning: Annotated[
        bool, typer.Option("--reset-learning", help="Start afresh each loop whose section has changed.")
    ] = False,
) -> None:
    """Create or change networks. A change that would discard learning is refused without --reset-learning."""
    from hetric.cli.network_files import read_networks

    for name, config in read_networks(files).items():
        try:
            before = client.get(name).etag
        except NotFound:
            before = ""
        after = client.configure(name, config, etag=before, reset_learning=reset_learning).etag
        _say(f"{name}: {'unchanged' if after == before else 'changed' if before else 'created'}")


@connected
def list_networks(client: Client) -> None:
    """Print the networks' names."""
    for info in client.networks():
        _say(info.name)


@connected
def get(client: Client, name: NetworkName) -> None:
    """Print a network's configuration with its defaults, as a file for `apply`."""
    import yaml

    print(yaml.safe_dump({"name": name, **client.get(name).settings}, sort_keys=False), end="")


@connected
def price(
    client: Client,
    name: NetworkName,
    pin: Annotated[float | None, typer.Option(metavar="PRICE", help="Hold this price, from 0 to 1.")] = None,
    release: Annotated[bool, typer.Option("--release", help="Hand the price back to the learner.")] = False,
    end_epoch: Annotated[bool, typer.Option("--end-epoch", help="Let the leader choose again now.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show, pin or release the licensed-band price, or end an epoch."""
    posted = client.get(name).price
    if posted is None:
        raise InvalidArgument(f"network: {name!r} has no pricing section")
    if pin is not None or release or end_epoch:
        posted = client.set_price(name, pin=pin, release=release, end_epoch=posted.epoch if end_epoch else None)
    if as_json:
        print(json.dumps(posted._asdict()))
    else:
        _say(f"{name}: price {posted.value:g}, {'pinned' if posted.pinned else 'learned'}, epoch {posted.epoch}")


@connected
def freeze(client: Client, name: NetworkName) -> None:
    """Stop a network's learning, to evaluate it. It still decides."""
    client.freeze(name)
    _say(f"{name}: frozen")


@connected
def thaw(client: Client, name: NetworkName) -> None:
    """Let a frozen network learn again."""
    client.freeze(name, frozen=False)
    _say(f"{name}: learning")


@connected
def export(
    client: Client, name: NetworkName, file: Annotated[Path, typer.Argument(help="Where to write; - for stdout.")]
) -> None:
    """Save a network's configuration and all that it has learned."""
    data = client.export_network(name)
    if str(file) == "-":
        sys.stdout.buffer.write(data)
        return
    if file.exists() and not file.is_file():  # A device or a pipe, which must not be replaced.
        file.write_bytes(data)
        return
    try:
        # An earlier export at this path stays whole unless this one is whole.
        with tempfile.TemporaryDirectory(dir=file.parent, prefix=".hetric-") as folder:
            with tempfile.NamedTemporaryFile(dir=folder, delete=False) as partial:
                partial.write(data)
                partial.flush()
                os.fsync(partial.fileno())
            Path(partial.name).replace(file)
    except OSError as error:
        raise Unavailable(f"{file}: cannot write it: {error.strerror}") from None
    _say(f"{name}: exported to {file}")


@connected
def import_network(
    client: Client,
    file: Annotated[Path, typer.Argument(help="An export; - for stdin.")],
    name: Annotated[str, typer.Option(help="Use this name instead of the export's.")] = "",
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite a network of that name.")] = False,
) -> None:
    """Create a network from an export."""
    from hetric.files import read_bytes

    data = read_bytes(Path("/dev/stdin") if str(file) == "-" else file, MAX_EXPORT_BYTES)
    info = client.import_network(data, name=name, replace=replace)
    _say(f"{info.name}: imported with {info.learner_updates} learner updates")


@connected
def delete(client: Client, name: NetworkName) -> None:
    """Remove a network and all that it has learned."""
    client.delete(name)
    _say(f"{name}: deleted")


@connected
def health(client: Client) -> None:
    """Exit with 0 if the controller is serving. It needs no token."""
    if not client.healthy():
        raise Unavailable("the controller is shutting down")
    print("serving")
