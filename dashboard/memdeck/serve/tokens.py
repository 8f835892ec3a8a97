"""The tokens that say who is calling."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

import jwt

from memdeck_core.errors import BadInputError, RefusedError

SECRET_VARIABLE = "MEMDECK_JWT_SECRET"
OPERATOR = "operator"

_ALGORITHM = "HS256"
_SHORTEST_SECRET = 32
_FEWEST_DISTINCT_BYTES = 8


class TokenError(RefusedError):
    def __init__(self, cause: str) -> None:
        super().__init__(cause, "Send `Authorization: Bearer` with one from `memdeck token`.")


@dataclass(frozen=True)
class Identity:
    user: str
    operator: bool = False


class Tokens:
    """Expiry goes by the machine's clock, so that `--now` cannot revive a token."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._secret = environ.get(SECRET_VARIABLE, "").encode(errors="surrogateescape")
        if len(self._secret) < _SHORTEST_SECRET or len(set(self._secret)) < _FEWEST_DISTINCT_BYTES:
            raise BadInputError(
                f"{SECRET_VARIABLE} is {'too easy to guess' if self._secret else 'not set'}.",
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
        if not _is_name(identity.user):
            raise BadInputError("That is not a user's name.", "Give some text, in UTF-8.")
        claims = {
            "sub": identity.user,
            "exp": int(time.time()) + seconds,
            "roles": [OPERATOR] if identity.operator else [],
        }
        return jwt.encode(claims, self._secret, _ALGORITHM)

    def identify(self, authorization: str) -> Identity:
        """Who the value of an Authorization header stands for."""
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
        return Identity(claims["sub"], OPERATOR in roles)


def _is_name(user: str) -> bool:
    return bool(user) and user == user.encode(errors="replace").decode()
