"""The API key of a service that listens beyond loopback."""

import ipaddress
import os
import secrets
import sys

from pydantic import SecretStr

from app.settings import Settings


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def with_key(settings: Settings, host: str) -> Settings:
    """The settings, with the kept key if `host` needs one and none is set. A new key is printed this once."""
    if settings.api_key or (is_loopback(host) and not settings.query_key):
        return settings
    file = settings.data_dir / "api-key"
    if not file.exists() or not file.read_text().strip():
        settings.data_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
        key = secrets.token_urlsafe(32)
        with os.fdopen(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as kept:
            kept.write(key)
        print(f"New API key: {key}\nSend it as `Authorization: Bearer <key>`. It is kept in {file}.", file=sys.stderr)
    return settings.model_copy(update={"api_key": SecretStr(file.read_text().strip())})
