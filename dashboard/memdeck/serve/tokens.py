"""Issuing, checking and revoking the tokens that say who is calling."""

import hashlib
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import jwt

from memdeck_core.config import Places
from memdeck_core.errors import BadInputError, RefusedError, StoreError
from memdeck_core.store import atomic_write

SECRET_VARIABLE = "MEMDECK_JWT_SECRET"
OPERATOR = "operator"

_ALGORITHM = "HS256"
_SHORTEST_SECRET = 32
_FEWEST_DISTINCT_BYTES = 8


class TokenError(RefusedError):
    """A request has no token, or one that cannot be accepted."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause, "Send `Authorization: Bearer` with one from `memdeck token`.")


@dataclass(frozen=True)
class Identity:
    """The user that a token stands for, and whether they have the operator role."""

    user: str
    operator: bool = False


class Revocations:
    """Records when each user's tokens were last revoked, in a file for each user.

    The files are kept outside the store, so that restoring a backup cannot revive a token.
    """

    def __init__(self, places: Places) -> None:
        self.folder = places.own_data / "revoked-tokens"

    def revoke(self, user: str) -> None:
        """Make every token that was issued to the user until now stop working."""
        _require_name(user)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            cause = f"Could not make the folder {self.folder}: {error.strerror}."
            raise StoreError(cause, "Check its permissions.") from None
        with atomic_write(self._file(user)) as file:
            file.write(f"{time.time()}\n".encode())

    def covers(self, user: str, issued_at: float) -> bool:
        """Return whether a token of that age is revoked. The file is read on every call."""
        try:
            return issued_at <= float(self._file(user).read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return False
        except (OSError, ValueError):
            return True  # A record that cannot be read must not let a revoked token in.

    def _file(self, user: str) -> Path:
        return self.folder / hashlib.sha256(user.encode()).hexdigest()


class Tokens:
    """Signs and checks tokens with the secret in the environment.

    Expiry goes by the machine's clock, so that `--now` cannot revive a token.
    """

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._secret = environ.get(SECRET_VARIABLE, "").encode(errors="surrogateescape")
        if len(self._secret) < _SHORTEST_SECRET or len(set(self._secret)) < _FEWEST_DISTINCT_BYTES:
            fault = "too easy to guess" if self._secret else "not set"
            raise BadInputError(
                f"{SECRET_VARIABLE} is {fault}.",
                f"Set it to at least {_SHORTEST_SECRET} random characters, such as the output of "
                "`openssl rand -hex 32`.",
            )
        try:
            self.issue(Identity("anyone"), 0)
        except jwt.InvalidKeyError:
            raise BadInputError(
                f"{SECRET_VARIABLE} holds a key of another kind.", "Set it to random characters."
            ) from None

    def issue(self, identity: Identity, seconds: int) -> str:
        """Return a token that stands for the identity for so many seconds."""
        _require_name(identity.user)
        claims = {
            "sub": identity.user,
            "iat": time.time(),  # The fraction lets a token made just after a revocation work.
            "exp": int(time.time()) + seconds,
            "roles": [OPERATOR] if identity.operator else [],
        }
        return jwt.encode(claims, self._secret, _ALGORITHM)

    def identify(self, authorization: str, revocations: Revocations) -> Identity:
        """Return who the value of an Authorization header stands for, or raise `TokenError`."""
        scheme, _, token = authorization.strip().partition(" ")
        if scheme.lower() != "bearer" or not token:
            raise TokenError("There is no token.")
        try:
            claims = jwt.decode(
                token.strip(), self._secret, [_ALGORITHM], options={"require": ["exp", "sub"]}
            )
        except jwt.ExpiredSignatureError:
            raise TokenError("The token has expired.") from None
        except jwt.MissingRequiredClaimError as error:
            raise TokenError(f"The token has no `{error.claim}`.") from None
        except (jwt.PyJWTError, TypeError, ValueError, OverflowError, RecursionError):
            raise TokenError("The token is malformed or wrongly signed.") from None
        roles = claims.get("roles", [])
        if not (_is_name(claims["sub"]) and isinstance(roles, list)):
            raise TokenError("The token's `sub` is not a name, or its `roles` is not a list.")
        issued_at = claims.get("iat")
        if not isinstance(issued_at, int | float):
            issued_at = 0  # A token of unknown age counts as older than any revocation.
        if revocations.covers(claims["sub"], issued_at):
            raise TokenError("The token has been revoked.")
        return Identity(claims["sub"], OPERATOR in roles)


def _require_name(user: str) -> None:
    if not _is_name(user):
        raise BadInputError("That is not a user's name.", "Give some text, in UTF-8.")


def _is_name(user: str) -> bool:
    """Return whether the text is not empty and can be written as UTF-8."""
    return bool(user) and user == user.encode(errors="replace").decode()
