"""The digest of an answer, which the guest and Aporia must work out alike."""

import hashlib
import json


def digest_of(answer: object) -> str:
    return digest_of_line(json.dumps(answer).encode())


def digest_of_line(line: bytes) -> str:
    """Of an answer as the guest has written it."""
    return hashlib.sha256(line.rstrip()).hexdigest()[:32]
