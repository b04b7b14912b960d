"""A forge on loopback: git's own HTTP backend, files, and GitHub's and GitLab's archives."""

import json
import os
import re
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import trustme

from support.site import git

HOSTS = ("github.com", "api.github.com", "gitlab.com")


class Forge:
    def __init__(self, folder):
        self.folder = folder
        self.folder.mkdir()
        self.files = {}
        self.redirects = {}
        # Statuses for the next GET requests, whatever they ask for.
        self.failures = []
        # With one, GitHub's API is over its rate limit for everyone else.
        self.needs_token = None
        # One entry for each pack, archive or file sent.
        self.downloads = []
        self._servers = [ThreadingHTTPServer(("127.0.0.1", 0), _Handler) for _ in range(2)]
        plain, secure = self._servers
        authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert(*HOSTS).configure_cert(context)
        self.authority = folder / "authority.pem"
        authority.cert_pem.write_to_path(self.authority)
        secure.socket = context.wrap_socket(secure.socket, server_side=True)
        self.address, self.secure_port = f"127.0.0.1:{plain.server_port}", secure.server_port
        self.url = f"http://{self.address}"
        for server in self._servers:
            server.forge = self
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()

    def push(self, name, files, branch="main"):
        """Commits the files to a branch of OWNER/NAME, and returns the commit."""
        top = self.folder / name
        if not top.exists():
            top.mkdir(parents=True)
            git(top, "init")
            git(top, "commit", "--allow-empty", "-m", "Start")
            git(top, "config", "uploadpack.allowReachableSHA1InWant", "true")
        git(top, "checkout", "-B", branch)
        for path, text in files.items():
            (top / path).parent.mkdir(parents=True, exist_ok=True)
            (top / path).write_text(text)
        git(top, "add", ".")
        git(top, "commit", "--allow-empty", "-m", f"Change {min(files, default='nothing')}")
        commit = git(top, "rev-parse", "HEAD")
        git(top, "checkout", "main")
        return commit

    def archive(self, name, ref="main"):
        command = [
            "git",
            "-C",
            self.folder / name,
            "archive",
            "--prefix=x/",
            "--format=tar.gz",
            ref,
        ]
        return subprocess.check_output(command)

    def close(self):
        for server in self._servers:
            server.shutdown()
            server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        forge, path = self.server.forge, self.path.replace("%2F", "/")
        archive = r"/(?:repos/|api/v4/projects/)?(\w+/\w+)/(?:tarball/|archive/|.*sha=)(\w+)"
        if forge.failures:
            self._send(b"", forge.failures.pop(0))
        elif path.startswith("/repos/") and not self._is_within_limit():
            self._send(b'{"message":"API rate limit exceeded for 192.0.2.1."}', 403)
        elif match := re.fullmatch(r"/repos/(\w+/\w+)", path):
            self._send(json.dumps({"full_name": match[1], "private": False}).encode())
        elif match := re.match(r"/repos/(\w+/\w+)/commits\?sha=(\w+)", path):
            commit = git(forge.folder / match[1], "rev-parse", match[2])
            self._send(json.dumps([{"sha": commit}]).encode())
        elif path in forge.redirects:
            self._send(b"", 302, Location=forge.redirects[path])
        elif path in forge.files:
            self._send(forge.files[path], download=True)
        elif match := re.match(archive, path):
            self._send(forge.archive(*match.groups()), download=True)
        elif match := re.match(r"/repos/(\w+/\w+)/commits/(\w+)", path):
            commit = git(forge.folder / match[1], "rev-parse", match[2])
            tree = git(forge.folder / match[1], "rev-parse", f"{commit}^{{tree}}")
            self._send(json.dumps({"sha": commit, "commit": {"tree": {"sha": tree}}}).encode())
        elif match := re.match(r"/api/v4/projects/(\w+/\w+)/repository/commits", path):
            commit = git(forge.folder / match[1], "rev-parse", "HEAD")
            self._send(json.dumps([{"id": commit}]).encode())
        else:
            self.do_POST()

    def _is_within_limit(self):
        token = self.server.forge.needs_token
        return not token or self.headers["Authorization"] == f"Bearer {token}"

    def do_POST(self):
        path, _, query = self.path.replace(".git/", "/").partition("?")
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.server.forge.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
        }
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        sent = subprocess.run(["git", "http-backend"], env=env, input=body, capture_output=True)
        head, _, data = sent.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self._send(data, int(headers.pop("Status", "200")[:3]), b"PACK" in data, **headers)

    def _send(self, data, status=200, download=False, **headers):
        self.server.forge.downloads += [self.path] if download else []
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(data)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass
