"""Operations on the whole store, for a token with the operator role."""

from typing import Annotated

from fastapi import APIRouter, Depends
from pydantic import BaseModel

from memdeck.serve.callers import Authorized, users_of
from memdeck_core.actions import plan_compact
from memdeck_core.store import DEFAULT_USER
from memdeck_core.tools import Arguments, Caller, Confirm, Users, require_confirmed

router = APIRouter(prefix="/store", tags=["operator"])


async def _all_users(caller: Authorized, users: Annotated[Users, Depends(users_of)]) -> Users:
    caller.require_operator("a store-wide operation")
    return users


AllUsers = Annotated[Users, Depends(_all_users)]


class UserCount(BaseModel):
    user: str
    memories: int


class Confirmation(Arguments):
    confirm: Confirm = False


class Compacted(BaseModel):
    action: str | None
    tables: list[str]


@router.get("/users")
def list_users(users: AllUsers) -> list[UserCount]:
    """Everyone who has rows, with the number of their active memories."""
    return [
        UserCount(user=deck.store.user, memories=deck.memories().within().num_rows)
        for deck in users.stored()
    ]


@router.post("/compact")
def compact(users: AllUsers, body: Confirmation) -> Compacted:
    """Compact every user's tables. Old versions stay, so it is safe beside a running plugin."""
    require_confirmed(body.confirm, "compacting")
    owner = Caller(users.deck(DEFAULT_USER))
    outcome = owner.apply(plan_compact(owner.deck, keep_history=True))
    return Compacted(action=outcome.action, tables=[change.id for change in outcome.changes])
