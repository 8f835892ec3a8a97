"""A route for each tool, so that the OpenAPI document describes its arguments."""

from typing import Annotated, Any

from fastapi import APIRouter, Body
from pydantic import BaseModel

from memdeck.serve.callers import Authorized
from memdeck_core.tools import Tool, all_tools, run_tool

router = APIRouter(prefix="/tools", tags=["tools"])


class ToolInfo(BaseModel):
    name: str
    about: str
    impact: str
    needs_operator: bool


class ToolReply(BaseModel):
    text: str
    """What an MCP client would get."""
    data: dict[str, Any]


@router.get("")
async def list_tools(caller: Authorized) -> list[ToolInfo]:
    return [ToolInfo(**tool.to_json()) for tool in all_tools().values()]


def _add_route(tool: Tool[Any]) -> None:
    def call(caller: Authorized, arguments: Any) -> ToolReply:
        reply = run_tool(caller, tool, arguments)
        return ToolReply(text=reply.for_model, data=dict(reply.data))

    call.__annotations__["arguments"] = Annotated[tool.arguments, Body()]
    router.post(f"/{tool.name}", name=tool.name, description=tool.about)(call)


for _tool in all_tools().values():
    _add_route(_tool)
