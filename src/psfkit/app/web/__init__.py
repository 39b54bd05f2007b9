"""`psfkit serve`: three pages for a browser on this machine."""

import signal
import socket
from collections.abc import Callable

from psfkit.errors import PsfkitError, require_extra

LOOPBACK = "127.0.0.1"


def serve(port: int, ready: Callable[[str], None]) -> None:
    """Serve until interrupted. `ready` gets the address; port 0 takes any that is free."""
    require_extra("the web page", "web", "fastapi", "uvicorn")
    import uvicorn

    from psfkit.app.web.server import make_app

    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise PsfkitError(
            f"port {port} cannot be used ({error.strerror}); try another --port"
        ) from error
    with listener:
        port = listener.getsockname()[1]
        app = make_app(port, lambda: ready(f"http://{LOOPBACK}:{port}/"))
        config = uvicorn.Config(
            app, log_level="warning", proxy_headers=False, timeout_graceful_shutdown=2
        )
        server = uvicorn.Server(config)
        if hasattr(signal, "SIGHUP"):  # a terminal that is closed stops it tidily too
            signal.signal(signal.SIGHUP, lambda *_: server.handle_exit(signal.SIGTERM, None))
        server.run([listener])
