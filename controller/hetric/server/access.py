"""Who may do what: the security options of `hetric serve`, and the rights that they give a caller."""

import hashlib
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import Field, model_validator

from hetric.core.errors import InvalidArgument, Unauthenticated
from hetric.core.limits import MAX_NETWORKS
from hetric.core.schema import Model, Name
from hetric.files import load_model
from hetric.server.certificates import Certificates
from hetric.server.users import user_id
from hetric.wire.addresses import TcpAddress, is_local
from hetric.wire.auth import read_identity, read_token
from hetric.wire.metrics_port import Guard


class Station(Model):
    """One entry of the `--stations` file."""

    token_file: str | None = None
    """Relative to the stations file."""
    certificate: str | None = None
    """The common name in a client certificate, or one of its alternative names."""
    networks: tuple[Name, ...] = Field(min_length=1, max_length=MAX_NETWORKS)

    @model_validator(mode="after")
    def _has_one_credential(self) -> Self:
        if bool(self.token_file) == bool(self.certificate):
            raise ValueError("give either token_file or certificate")
        return self


class Stations(Model):
    stations: tuple[Station, ...] = Field(max_length=16 * MAX_NETWORKS)


@dataclass(frozen=True)
class Security:
    """The options as they were given."""

    tls_cert: Path | None = None
    tls_key: Path | None = None
    client_ca: Path | None = None
    admin_token_file: Path | None = None
    station_token_file: Path | None = None
    stations_file: Path | None = None
    metrics_token_file: Path | None = None
    allow_users: Sequence[str] = ()
    insecure: bool = False
    """Listen beyond loopback without TLS, or without knowing who calls."""
    insecure_metrics: bool = False


class Rights(NamedTuple):
    admin: bool = False
    networks: frozenset[str] | None = None
    """None is every network."""


ADMIN, STATION = Rights(admin=True), Rights()


def _digest(token: str) -> bytes:
    """Tokens are looked up by digest, so that the time that it takes tells nothing of them."""
    return hashlib.sha256(token.encode()).digest()


class Access:
    """Reads and checks every file at once."""

    def __init__(self, security: Security) -> None:
        self._security = security
        self.insecure = security.insecure
        self.users = frozenset({0, os.geteuid(), *map(user_id, security.allow_users)})
        """This machine's users who are admins, where no token or certificate is asked for."""
        self.certificates: Certificates | None = None
        if security.tls_cert and security.tls_key:
            self.certificates = Certificates(security.tls_cert, security.tls_key, security.client_ca)
        elif read_identity(security.tls_cert, security.tls_key) is None and security.client_ca:
            raise InvalidArgument("--client-ca needs --tls-cert and --tls-key")
        self._tokens: dict[bytes, Rights] = {}
        self._named: dict[str, frozenset[str]] = {}
        if security.admin_token_file:
            self._add_token(security.admin_token_file, ADMIN)
        if security.station_token_file:
            self._add_token(security.station_token_file, STATION)
        if security.stations_file:
            self._add_stations(security.stations_file)
        self._scrapers = {digest for digest, rights in self._tokens.items() if rights.networks is None}
        if security.metrics_token_file:
            self._scrapers.add(_digest(read_token(security.metrics_token_file)))
        self._names_suffice = not security.stations_file and not security.station_token_file

    def _add_token(self, path: Path, rights: Rights) -> None:
        digest = _digest(read_token(path))
        if before := self._tokens.get(digest):
            if before.networks is None or rights.networks is None:
                raise InvalidArgument(f"{path}: two tokens are the same, which would give a station the other's rights")
            rights = Rights(networks=before.networks | rights.networks)
        self._tokens[digest] = rights

    def _add_stations(self, path: Path) -> None:
        for station in load_model(path, Stations).stations:
            networks = frozenset(station.networks)
            if station.token_file:
                self._add_token(path.parent / station.token_file, Rights(networks=networks))
            elif name := station.certificate:
                if not self._security.client_ca:
                    raise InvalidArgument(f"{path}: it names a certificate, which needs --client-ca")
                self._named[name] = networks.union(self._named.get(name, ()))

    @property
    def asks_credentials(self) -> bool:
        return bool(self._tokens or self._security.client_ca)

    @property
    def keeps_strangers_out(self) -> bool:
        return self.certificates is not None and self.asks_credentials

    def rights(self, token: str, certified_names: Collection[str]) -> Rights:
        """What a token, and the names in a verified certificate, allow. Either may be empty."""
        listed = [self._named[name] for name in certified_names if name in self._named]
        named = frozenset[str]().union(*listed)
        if token and self._tokens:
            if (rights := self._tokens.get(_digest(token))) is None:
                raise Unauthenticated("the bearer token is not known; see --token-file")
            if rights.admin or not listed:
                return rights
            return Rights(networks=named if rights.networks is None else named & rights.networks)
        if listed:
            return Rights(networks=named)
        if certified_names and self._names_suffice:
            return Rights(networks=frozenset(certified_names))
        raise Unauthenticated("a known bearer token is needed; see --token-file")

    def metrics_guard(self, address: TcpAddress) -> Guard | None:
        """What protects a metrics port at this address, if anything must."""
        security, local = self._security, is_local(address)

        def allows(token: str) -> bool:
            return _digest(token) in self._scrapers

        if not (local or security.insecure_metrics):
            if self.certificates and self._scrapers:
                return Guard(allows, self.certificates.for_https)
            if not security.insecure:
                raise InvalidArgument(
                    f"serving metrics on {address}, beyond loopback, needs --tls-cert and --tls-key, and "
                    "--metrics-token-file. --insecure-metrics lets anyone who can reach it read them"
                )
        return Guard(allows, None) if security.metrics_token_file else None
