"""The digest of an answer, which the guest and Aporia must work out alike."""

import hashlib
import json


def digest_of(answer: object) -> str:
    return hashlib.sha256(json.dumps(answer).encode()).hexdigest()[:32]
