"""The MCP server: which request goes where."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

import anyio
import mcp_types as types
from mcp import MCPError
from mcp.server import Server, ServerRequestContext

from sage_core.api.client import Client
from sage_mcp import calls, resources, tools, wording
from sage_mcp.host import Host
from sage_mcp.person import Person

Context = ServerRequestContext[Person]

_DELEGATE = types.Prompt.model_validate(wording.DELEGATE_PROMPT)


def build(client: Client) -> Server[Person]:
    @asynccontextmanager
    async def lifespan(_: object) -> AsyncIterator[Person]:
        async with anyio.create_task_group() as background:
            background.start_soon(client.keep_watch)
            yield Person(client, background)
            background.cancel_scope.cancel()

    async def call_tool(
        context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        host, person = Host(context, params), context.lifespan_context
        return await calls.call(client, host, person, params.name, params.arguments or {})

    async def list_resources(
        _: Context, params: types.PaginatedRequestParams | None
    ) -> types.ListResourcesResult:
        return resources.listing(client, params.cursor if params else None)

    async def read_resource(
        _: Context, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        return await resources.read(client, params.uri)

    ceiling = wording.OWN_LEVEL if client.caller.agent else f"`{client.caller.cap}`"
    return Server(
        "sage",
        version=version("sage-agents"),
        instructions=wording.INSTRUCTIONS.format(ceiling=ceiling),
        lifespan=lifespan,
        on_list_tools=_list_tools,
        on_call_tool=call_tool,
        on_list_resources=list_resources,
        on_list_resource_templates=_list_templates,
        on_read_resource=read_resource,
        on_list_prompts=_list_prompts,
        on_get_prompt=_get_prompt,
    )


async def _list_tools(*_: object) -> types.ListToolsResult:
    return types.ListToolsResult(tools=list(map(types.Tool.model_validate, tools.listing())))


async def _list_templates(*_: object) -> types.ListResourceTemplatesResult:
    templates = list(map(types.ResourceTemplate.model_validate, wording.TEMPLATES))
    return types.ListResourceTemplatesResult(resource_templates=templates)


async def _list_prompts(*_: object) -> types.ListPromptsResult:
    return types.ListPromptsResult(prompts=[_DELEGATE])


async def _get_prompt(_: Context, params: types.GetPromptRequestParams) -> types.GetPromptResult:
    if params.name != _DELEGATE.name:
        raise MCPError(types.INVALID_PARAMS, f"the only prompt is {_DELEGATE.name!r}")
    job = (params.arguments or {}).get("job") or "the one that we have been discussing."
    text = types.TextContent(text=wording.DELEGATE.format(job=job))
    return types.GetPromptResult(messages=[types.PromptMessage(role="user", content=text)])
