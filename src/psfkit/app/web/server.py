"""The routes, and who may use them."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse, JSONResponse
from pydantic import ValidationError

from psfkit.app.web import correct, eye, lens, shelf
from psfkit.app.web.jobs import Jobs
from psfkit.app.web.shelf import Shelf
from psfkit.errors import PsfkitError, naming

STATIC = {path.name: path for path in Path(__file__).with_name("static").iterdir()}
TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".png": "image/png"}
ORDERS = correct.ORDERS | lens.ORDERS | eye.ORDERS
LARGEST_ORDER = 1 << 20
WAIT_S = 0.25  # for a job to end, before its progress is told
PAGE_POLICY = "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
FILE_POLICY = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:"


class TooLarge(PsfkitError):
    pass


async def _body(request: Request, most: int) -> AsyncIterator[bytes]:
    error, count = TooLarge(f"over the limit of {most >> 20} MB"), 0
    if int(request.headers.get("content-length", 0)) > most:
        raise error
    async for chunk in request.stream():
        if (count := count + len(chunk)) > most:
            raise error
        yield chunk


def _is_own(request: Request, port: int) -> bool:
    """Another site can send a browser here, or point a name of its own at this machine."""
    hosts = {f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}
    host, site = request.headers.get("host"), request.headers.get("sec-fetch-site", "none")
    linked = site in ("none", "same-origin") or not request.url.path.startswith("/api/")
    return (
        host in hosts
        and request.headers.get("origin", f"http://{host}") == f"http://{host}"
        and linked
    )


def make_app(port: int, ready: Callable[[], None] = lambda: None) -> FastAPI:
    folder = TemporaryDirectory(prefix="psfkit-")
    files, jobs = Shelf(Path(folder.name).resolve()), Jobs()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with folder:
            correct.warm_up()
            ready()
            yield
            jobs.close()

    app = FastAPI(lifespan=lifespan, openapi_url=None)

    @app.middleware("http")
    async def guard(request: Request, go_on: Callable[[Request], Awaitable[Response]]) -> Response:
        if not _is_own(request, port):
            return JSONResponse({"error": "only psfkit's own pages may ask"}, 403)
        response = await go_on(request)
        response.headers.setdefault("Content-Security-Policy", PAGE_POLICY)
        response.headers.update({"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"})
        return response

    @app.exception_handler(PsfkitError)
    def refuse(_: Request, error: PsfkitError) -> Response:
        return JSONResponse(
            {"error": files.named(str(error))}, 413 if isinstance(error, TooLarge) else 400
        )

    @app.post("/api/files")
    async def upload(request: Request, name: str) -> dict[str, str]:
        with files.new(name) as item, naming(item.name), item.path.open("wb") as file:
            async for chunk in _body(request, shelf.LARGEST_UPLOAD):
                file.write(chunk)
        return {"token": item.token}

    @app.get("/api/files/{token}")
    def download(token: str) -> Response:
        item = files[token]
        kind = TYPES.get(item.path.suffix) if item.path.suffix in (".png", ".html") else None
        return FileResponse(
            item.path,
            headers={"Content-Security-Policy": FILE_POLICY},
            media_type=kind or "application/octet-stream",
            filename=item.name,
            content_disposition_type="inline" if kind else "attachment",
        )

    @app.delete("/api/files/{token}")
    def forget(token: str) -> None:
        files.drop(files[token])

    @app.post("/api/jobs/{kind}")
    async def start(kind: str, request: Request) -> dict[str, str]:
        if kind not in ORDERS:
            raise PsfkitError("there is no such work")
        try:
            order = ORDERS[kind].model_validate_json(
                b"".join([one async for one in _body(request, LARGEST_ORDER)])
            )
        except ValidationError as error:
            first = error.errors()[0]
            raise PsfkitError(f"{' '.join(map(str, first['loc']))}: {first['msg']}") from error
        return {"token": jobs.start(partial(order.fulfil, files))}

    @app.get("/api/jobs/{token}")
    def status(token: str) -> dict[str, Any]:
        job = jobs[token]
        return {
            "over": job.over.wait(WAIT_S),
            "share": job.share,
            "notes": list(map(files.named, job.notes)),
            "error": job.error and files.named(job.error),
            "result": job.result,
        }

    @app.delete("/api/jobs/{token}")
    def cancel(token: str) -> None:
        jobs[token].cancelled = True

    @app.get("/")
    @app.get("/{name}")
    def page(name: str = "correct") -> Response:
        if path := STATIC.get(name) or STATIC.get(f"{name}.html"):
            return FileResponse(path, media_type=TYPES[path.suffix])
        return JSONResponse({"error": "there is no such page"}, 404)

    return app
