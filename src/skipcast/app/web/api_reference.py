"""The REST API reference, rendered from the OpenAPI schema. FastAPI's own pages would load scripts from a CDN."""

import json
from collections import defaultdict
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from skipcast.app.api import get_base_url
from skipcast.app.web.rendering import render_page

router = APIRouter()

JsonSchema = dict[str, Any]


@router.get("/api")
async def show_reference(request: Request) -> Response:
    schema, operations_by_tag = request.app.openapi(), defaultdict(list)
    for path, methods in schema["paths"].items():
        for method, operation in methods.items():
            operations_by_tag[operation.get("tags", ["server"])[0]].append((method.upper(), path, operation))
    # FastAPI's validation error types are omitted, since this API returns a string `detail` instead.
    type_schemas = {
        type_name: type_schema
        for type_name, type_schema in schema["components"]["schemas"].items()
        if "Validation" not in type_name
    }
    base_url = get_base_url(request)
    return render_page(
        request,
        "api.html",
        groups=operations_by_tag,
        types=type_schemas,
        base_url=base_url,
        describe_type=_describe_type,
    )


@router.get("/openapi.json")
async def get_openapi_schema(request: Request) -> Response:
    return JSONResponse(request.app.openapi())


def _describe_type(schema: JsonSchema) -> tuple[str, str | None]:
    """Return a short description of `schema`, and the name of the first type that it references, if any."""
    if "$ref" in schema:
        type_name = schema["$ref"].rpartition("/")[2]
        return type_name, type_name
    if "enum" in schema:
        return " | ".join(map(json.dumps, schema["enum"])), None
    member_schemas = schema.get("anyOf") or schema.get("prefixItems") or filter(None, [schema.get("items")])
    if not (member_descriptions := [_describe_type(member) for member in member_schemas]):
        return schema.get("format") or schema.get("type", "any"), None
    descriptions, type_names = zip(*member_descriptions, strict=True)
    description = " | ".join(descriptions) if "anyOf" in schema else f"[{', '.join(descriptions)}]"
    return description, next(filter(None, type_names), None)
