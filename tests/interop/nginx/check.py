"""Two FastMCP replicas behind nginx, which wants a client certificate and routes by a cookie.

Usage: check.py NGINX_PREFIX SWB FASTMCP_PYTHON
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

REPLICA = Path(__file__).resolve().parents[2] / "data/fixtures/remote_server.py"
# A request with no cookie goes to either replica, and neither knows the other's sessions.
NGINX = """
daemon off; master_process off; user root root; pid nginx.pid; events {}
http {
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    split_clients $request_id $either { 50% FIRST; * SECOND; }
    map $cookie_replica $replica { FIRST FIRST; SECOND SECOND; default $either; }
    server {
        listen 127.0.0.1:FRONT ssl;
        http2 on;
        ssl_certificate server.pem; ssl_certificate_key server.key;
        ssl_client_certificate ca.pem; ssl_verify_client on;
        location / {
            proxy_pass http://127.0.0.1:$replica;
            proxy_buffering off;
            add_header Set-Cookie "replica=$replica; Path=/; Secure; HttpOnly";
        }
    }
}
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for_port(port):
    deadline = time.monotonic() + 90
    while time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.05)
    raise SystemExit(f"nothing came to listen on port {port}")


def make_certificates(openssl, home):
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    signed += ["-addext", "subjectAltName=IP:127.0.0.1"]
    for name, flags in [("ca", []), ("server", signed), ("client", signed)]:
        files = ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
        command = [openssl, "req", "-x509", "-newkey", "rsa:2048", "-nodes", *files, *flags]
        subprocess.run(command, cwd=home, check=True, capture_output=True)


def check(swb, home, url):
    def run(*words):
        env = {"PATH": os.environ["PATH"], "HOME": str(home), "SWB_HOME": str(home)}
        done = subprocess.run([swb, *words], cwd=home, env=env, text=True, capture_output=True)
        return done.stdout + done.stderr

    # Only a legacy session needs to stay on one replica.
    plain = {"url": url, "protocol": "2025-11-25"}
    trusting = plain | {"caFile": "ca.pem"}
    whole = trusting | {"clientCert": "client.pem", "clientKey": "client.key"}
    servers = {"plain": plain, "trusting": trusting, "whole": whole}
    (home / "config.json").write_text(json.dumps({"mcpServers": servers}))
    try:
        for server, fix in [("plain", "caFile"), ("trusting", "clientCert")]:
            for said in (run("call", f"{server}.pid"), run("doctor", "--server", server)):
                assert "certificate" in said and fix in said, said
            print(f"ok    a call and doctor name {fix}")
        pids = {run("call", "whole.pid").strip() for _ in range(30)}
        assert len(pids) == 1 and pids.pop().isdigit(), pids
        print("ok    30 calls share one session on one replica")
    finally:
        run("daemon", "stop")


def main(prefix, swb, python):
    with tempfile.TemporaryDirectory(prefix="swb-", dir="/tmp") as folder, ExitStack() as running:
        home = Path(folder)
        make_certificates(f"{prefix}/bin/openssl", home)
        ports = {name: free_port() for name in ("FRONT", "FIRST", "SECOND")}
        config = NGINX
        for name, port in ports.items():
            config = config.replace(name, str(port))
        (home / "nginx.conf").write_text(config)
        commands = [[f"{prefix}/sbin/nginx", "-p", home, "-c", "nginx.conf", "-e", "nginx.log"]]
        for name in ("FIRST", "SECOND"):
            commands.append([python, REPLICA, "http", str(ports[name]), home / "replica.log"])
        for command in commands:
            quiet = (
                {}
                if python not in command
                else {"stdout": subprocess.DEVNULL, "stderr": subprocess.STDOUT}
            )
            running.callback(running.enter_context(subprocess.Popen(command, **quiet)).kill)
        for port in ports.values():
            wait_for_port(port)
        check(swb, home, f"https://127.0.0.1:{ports['FRONT']}/mcp")


main(*sys.argv[1:])
