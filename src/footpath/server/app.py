"""The ASGI application: routes, error responses, and the worker threads that compute the resources."""

import asyncio
import threading
import time
from collections.abc import Callable, Sequence

import anyio
import anyio.to_thread
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from footpath.analysis.page_lookup import UnknownPageError
from footpath.report.contents import build_report_data
from footpath.report.document import render_page, serialize_data
from footpath.runtime.errors import ChoiceError, FootpathError, UsageError
from footpath.runtime.execution import cancellation_check
from footpath.server.loader import Loader
from footpath.server.queries import ReportQuery, parse_query
from footpath.server.resources import RESOURCES, get_query_type
from footpath.server.security import SECURITY_HEADERS, AccessPolicy
from footpath.server.snapshot import Snapshot

REQUEST_TIMEOUT_SECONDS = 120
_WORKER_COUNT = 4  # Each worker uses every core, so more would add memory and no speed.
_MAX_PENDING_REQUESTS = 256
_CLIENT_CLOSED_REQUEST = 499  # nginx's status for it.


def create_app(loader: Loader, policy: AccessPolicy) -> Starlette:
    """Return the application that serves the snapshots of `loader`. It answers only GET and HEAD."""
    page, limiter = render_page(None), anyio.CapacityLimiter(_WORKER_COUNT)

    async def serve_page(request: Request) -> Response:
        policy.check_host(request.headers)
        return Response(page, headers=SECURITY_HEADERS, media_type="text/html")

    async def serve_resource(request: Request) -> Response:
        policy.check_host(request.headers)
        policy.check_api_access(request.headers)
        loader.notify_client()
        name, snapshot = request.path_params["name"], loader.snapshot
        if name == "status":
            return Response(serialize_data(loader.get_status()), 200, SECURITY_HEADERS, "application/json")
        if name not in RESOURCES and name != "report":
            raise HTTPException(
                404, str(ChoiceError("resource", name[:100], ["status", *RESOURCES, "report"]))
            )
        if snapshot is None:
            raise HTTPException(503, "the log is still being read", {"Retry-After": "1"})
        if limiter.statistics().tasks_waiting >= _MAX_PENDING_REQUESTS:
            raise HTTPException(
                503, f"{_MAX_PENDING_REQUESTS} requests are already waiting", {"Retry-After": "1"}
            )
        compute = (
            _prepare_report(request, snapshot, loader.filters)
            if name == "report"
            else _prepare_resource(name, request, snapshot)
        )
        try:
            return await _run_cancellable(compute, request, limiter)
        except UnknownPageError as error:
            raise snapshot.mask_error(error) from None

    return Starlette(
        routes=[Route("/", serve_page), Route("/api/{name}", serve_resource)],
        exception_handlers=dict.fromkeys([HTTPException, FootpathError, Exception], _create_error_response),
    )


def _prepare_resource(name: str, request: Request, snapshot: Snapshot) -> Callable[[], Response]:
    """Validate the query now, and return the function that computes the response."""
    resource = RESOURCES[name]
    query = parse_query(get_query_type(resource), request.query_params.multi_items())

    def compute_body() -> bytes:
        names = snapshot.create_name_table()
        return serialize_data(names.inline_names(resource(snapshot, query, names))).encode()

    return lambda: Response(
        snapshot.responses.get_or_create((name, query), compute_body),
        200,
        SECURITY_HEADERS,
        "application/json",
    )


def _prepare_report(
    request: Request, snapshot: Snapshot, server_filters: Sequence[str]
) -> Callable[[], Response]:
    query = parse_query(ReportQuery, request.query_params.multi_items())

    def compute_response() -> Response:
        steps = snapshot.list_original_names(query.step) if len(query.step) > 1 else []
        reconstruction = snapshot.select(query).reconstruction
        data = build_report_data(
            reconstruction,
            steps,
            snapshot.list_original_names(query.goal),
            [*server_filters, *query.filter],
            order=query.order,
            within=query.within,
        )
        headers = SECURITY_HEADERS | {"Content-Disposition": 'attachment; filename="report.html"'}
        return Response(render_page(data, query.fragment), 200, headers, "text/html")

    return compute_response


async def _run_cancellable(
    compute: Callable[[], Response], request: Request, limiter: anyio.CapacityLimiter
) -> Response:
    """Run `compute` on a worker thread. It stops at its next part if the client disconnects or time runs out."""
    is_disconnected, deadline = threading.Event(), time.monotonic() + REQUEST_TIMEOUT_SECONDS

    def check_cancellation() -> None:
        if is_disconnected.is_set():
            raise HTTPException(_CLIENT_CLOSED_REQUEST, "the client closed the request")
        if time.monotonic() > deadline:
            raise HTTPException(
                504, f"the request took over {REQUEST_TIMEOUT_SECONDS} seconds; select fewer visits"
            )

    def run_on_worker() -> Response:
        check_cancellation()
        with cancellation_check.set(check_cancellation):
            return compute()

    async def wait_for_disconnect() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        is_disconnected.set()

    watcher = asyncio.create_task(wait_for_disconnect())
    try:
        return await anyio.to_thread.run_sync(run_on_worker, limiter=limiter)
    finally:
        watcher.cancel()


def _create_error_response(request: Request, error: Exception) -> Response:
    body: dict[str, object] = {"error": str(error)}
    headers = dict(SECURITY_HEADERS)
    match error:
        case HTTPException():
            status, body["error"] = error.status_code, error.detail
            headers |= error.headers or {}
        case UnknownPageError():
            status = 404
            body |= {"given": error.given, "nearest": error.nearest}
        case UsageError():
            status = 400
        case FootpathError():
            status = 422
        case _:  # Starlette raises it again, so the traceback goes to the server's log and not to the client.
            status, body["error"] = 500, "internal error; the server's terminal has the details"
    return JSONResponse(body, status, headers)
