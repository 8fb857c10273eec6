"""Detached Ed25519 signatures over a file's bytes, with keys in the PEM form that openssl reads."""

import os
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from butfor.errors import CertificateError, NotGenuineError


def write_key_pair(private_path: Path) -> Path:
    """Write a new private key, and beside it the public one, whose path is returned."""
    public_path = private_path.with_name(f"{private_path.name}.pub")
    for path in (private_path, public_path):
        if path.exists():
            raise CertificateError(f"{path} exists already. A key is never overwritten.")
    key = Ed25519PrivateKey.generate()
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    public = key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)
    written = []
    try:
        for path, content, mode in ((private_path, private, 0o600), (public_path, public, 0o644)):
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
                written.append(path)
                file.write(content)
    except OSError as error:
        for path in written:
            path.unlink()
        raise CertificateError(f"Cannot write the key {private_path}: {error.strerror}.") from None
    return public_path


def read_private_key(path: Path) -> Ed25519PrivateKey:
    key = _read_key(path, "private", lambda pem: serialization.load_pem_private_key(pem, None))
    if not isinstance(key, Ed25519PrivateKey):
        raise CertificateError(f"{path} is not an Ed25519 key. Make one with `butfor keygen`.")
    return key


def check_signature(content: bytes, signature_path: Path, public_key_path: Path) -> str:
    """Raise unless this key signed these bytes, and return the key's SHA-256 fingerprint."""
    key = _read_key(public_key_path, "public", serialization.load_pem_public_key)
    if not isinstance(key, Ed25519PublicKey):
        raise CertificateError(f"{public_key_path} is not an Ed25519 public key.")
    try:
        key.verify(signature_path.read_bytes(), content)
    except OSError:
        raise NotGenuineError(
            f"The signature is missing: a key was given, but {signature_path} cannot be read."
        ) from None
    except InvalidSignature:
        raise NotGenuineError(
            "The signature does not match: the certificate was changed after it was signed, or "
            f"was signed with a key other than {public_key_path.name}."
        ) from None
    return sha256(key.public_bytes_raw()).hexdigest()


def _read_key(path: Path, kind: str, load: Callable[[bytes], Any]) -> Any:
    try:
        return load(path.read_bytes())
    except OSError as error:
        raise CertificateError(f"Cannot read the key {path}: {error.strerror}.") from None
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise CertificateError(
            f"{path} is not a {kind} key in PEM form without a passphrase. `butfor keygen NAME` "
            "writes the private key to NAME and the public one to NAME.pub."
        ) from None
