"""The outside systems that providers talk to, on loopback."""

import json
import socket
import threading
from contextlib import suppress
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from aiosmtpd.controller import Controller

from tests.support.project import free_port
from tests.support.services import Service


class Program(Service):
    def __init__(self, *command):
        super().__init__()
        self.command = [*command, str(self.port)]
        self.start()

    def answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True


def s3(programs):
    return Program(programs / "moto_server", "-H", "127.0.0.1", "-p")


def ssh(programs):
    return Program(programs / "python", Path(__file__).with_name("ssh_server.py"))


class _Recorder(BaseHTTPRequestHandler):
    """Echoes each request. A path with `late` in it is missing the first two times."""

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length") or 0)).decode()
        seen = self.server.requests
        seen.append({"path": self.path, "body": body, "auth": self.headers.get("Authorization")})
        is_early = "late" in self.path and sum(each["path"] == self.path for each in seen) < 3
        reply = json.dumps({"ok": True, **seen[-1]}) if "hooks" not in self.path else "ok"
        self.send_response(404 if is_early else 200)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply.encode())

    do_GET = do_POST = answer

    def log_message(self, *args):
        pass


class Web(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Recorder)
        self.requests = []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class Mail:
    def __init__(self):
        self.messages = []
        self.port = free_port()
        self._controller = Controller(self, hostname="127.0.0.1", port=self.port)
        self._controller.start()

    async def handle_DATA(self, server, session, envelope):
        self.messages.append(message_from_bytes(envelope.content))
        return "250 OK"

    def close(self):
        self._controller.stop()
