"""A webhook on loopback, which both servers call."""

import base64
import json
import ssl
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Answer = Callable[[Any], Any]
# These paths answer as the simplest servers do: without a length, and without closing TLS.
HANGS_UP = {"mutating", "convert"}


@dataclass
class Webhook:
    """Each path has a function from a review's request to the fields of its response."""

    port: int
    certificate: bytes
    answers: dict[str, Answer] = field(default_factory=dict)
    calls: list[tuple[str, Any]] = field(default_factory=list)

    def serve(self, name: str, answer: Answer) -> dict[str, str]:
        """Returns the clientConfig."""
        self.answers[name] = answer
        return {"url": f"https://127.0.0.1:{self.port}/{name}", "caBundle": base64.b64encode(self.certificate).decode()}

    def take(self) -> list[tuple[str, Any]]:
        calls, self.calls = self.calls, []
        return calls


def patching(*operations: Any) -> dict[str, Any]:
    patch = base64.b64encode(json.dumps(operations).encode()).decode()
    return {"allowed": True, "patchType": "JSONPatch", "patch": patch}


@contextmanager
def webhook() -> Iterator[Webhook]:
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self) -> None:
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            name, request = self.path[1:].partition("?")[0], review.pop("request")
            state.calls.append((name, json.loads(json.dumps(request))))
            body = json.dumps(review | {"response": {"uid": request["uid"]} | state.answers[name](request)}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header(*(("Connection", "close") if name in HANGS_UP else ("Content-Length", str(len(body)))))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            pass

    with tempfile.TemporaryDirectory() as folder, ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        key, certificate = Path(folder, "key"), Path(folder, "certificate")
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=webhook"
        options = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", str(key), "-out", str(certificate)]
        subprocess.run(command.split() + options, check=True, capture_output=True)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate, key)
        server.socket, server.block_on_close = tls.wrap_socket(server.socket, server_side=True), False
        state = Webhook(server.server_address[1], certificate.read_bytes())
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield state
        finally:
            server.shutdown()
