"""As much of the Hub's HTTP interface as the real client needs, on loopback."""

import base64
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlparse

import yaml


@dataclass
class Repo:
    private: bool = True
    files: dict = field(default_factory=dict)
    commits: int = 0

    @property
    def sha(self):
        return hashlib.sha1(repr(sorted(self.files.items())).encode()).hexdigest()


class FakeHub:
    """`failures` maps a piece of a request's path to a status code, or to "drop"."""

    token = "hf_secretTestToken"

    def __init__(self, home):
        self.repos, self.failures, self.writes, self.role = {}, {}, [], "write"
        self.server = ThreadingHTTPServer(
            ("127.0.0.1", 0), type("Handler", (_Handler,), {"hub": self})
        )
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        self.env = {
            "HF_ENDPOINT": self.url,
            "HF_HOME": str(home),
            "HF_TOKEN": self.token,
            "HF_HUB_OFFLINE": "0",
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
        }

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()


class _Handler(BaseHTTPRequestHandler):
    hub: FakeHub

    def log_message(self, *_):
        pass

    def reply(self, content, status=200, **headers):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in (headers | {"Content_Length": len(body)}).items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def handle_any(self):
        hub, path = self.hub, unquote(urlparse(self.path).path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        failure = next((how for piece, how in hub.failures.items() if piece in path), None)
        if failure == "drop":
            return self.connection.close()
        if (
            failure
            or self.headers.get("Authorization", f"Bearer {hub.token}") != f"Bearer {hub.token}"
        ):
            return self.reply({"error": "refused"}, failure or 401)
        if self.command in ("POST", "PUT"):
            hub.writes.append(path)
        if path == "/api/whoami-v2":
            return self.reply({"name": "me", "auth": {"accessToken": {"role": hub.role}}})
        if path == "/api/validate-yaml":
            yaml.safe_load(json.loads(body)["content"].split("---")[1])
            return self.reply({})
        if path == "/api/repos/create":
            request = json.loads(body)
            name = f"{request.get('organization') or 'me'}/{request['name']}"
            if name in hub.repos:
                return self.reply({"error": "exists"}, 409)
            hub.repos[name] = Repo(
                request.get("visibility") == "private" or bool(request.get("private"))
            )
            return self.reply({"url": f"{hub.url}/{name}"})
        match = re.fullmatch(
            r"(?:/api/models|/api/datasets|/datasets)?/([^/]+/[^/]+)/?([^/]*)/?([^/]*)/?(.*)", path
        )
        if not match or match[1] not in hub.repos:
            return self.reply({"error": "no repository"}, 404, X_Error_Code="RepoNotFound")
        return self.in_repo(match[1], hub.repos[match[1]], match[2], match[4], body)

    def in_repo(self, name, repo, action, file, body):
        if action in ("", "revision"):
            siblings = [{"rfilename": path} for path in repo.files]
            return self.reply(
                {"id": name, "sha": repo.sha, "private": repo.private, "siblings": siblings}
            )
        if action in ("tree", "paths-info") and not file:
            return self.reply(
                [
                    {"type": "file", "path": p, "size": len(c), "oid": hashlib.sha1(c).hexdigest()}
                    for p, c in repo.files.items()
                ]
            )
        if action == "preupload":
            files = json.loads(body)["files"]
            return self.reply(
                {
                    "files": [
                        {"path": f["path"], "uploadMode": "regular", "shouldIgnore": False}
                        for f in files
                    ]
                }
            )
        if action == "commit":
            for line in map(json.loads, body.splitlines()):
                if line["key"] == "file":
                    repo.files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
                elif line["key"] == "deletedFile":
                    del repo.files[line["value"]["path"]]
            repo.commits += 1
            return self.reply(
                {"commitUrl": f"{self.hub.url}/{name}/commit/{repo.sha}", "commitOid": repo.sha}
            )
        if action == "resolve" and file in repo.files:
            content = repo.files[file]
            return self.reply(
                content, ETag=f'"{hashlib.sha1(content).hexdigest()}"', X_Repo_Commit=repo.sha
            )
        return self.reply(
            {"error": "no entry"}, 404, X_Error_Code="EntryNotFound", X_Repo_Commit=repo.sha
        )

    do_GET = do_HEAD = do_POST = do_PUT = handle_any
