"""nginx in front of a web process, in two usual configurations."""

from testbed.authority import Authority
from testbed.ports import free_port
from testbed.process import Process
from testbed.programs import find_program
from testbed.throwaway import Throwaway

_CONFIGURATION = """
daemon off;
pid nginx.pid;
error_log stderr notice;
# One process, which stays the user who owns the folder.
master_process off;
events {{}}
http {{
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    access_log off;
    client_max_body_size 0;
    upstream web {{ server {web}; keepalive 4; }}
    server {{
        listen 127.0.0.1:{buffering} ssl http2;
        ssl_certificate certificate.pem;
        ssl_certificate_key certificate.pem;
        location / {{
            proxy_pass http://{web};
            proxy_set_header Host $http_host;
            proxy_set_header X-Forwarded-Proto $scheme;
        }}
    }}
    map $http_upgrade $connection_upgrade {{ default upgrade; "" ""; }}
    server {{
        listen 127.0.0.1:{streaming};
        location / {{
            proxy_pass http://web;
            proxy_http_version 1.1;
            proxy_request_buffering off;
            proxy_set_header Host $http_host;
            proxy_set_header Upgrade $http_upgrade;
            proxy_set_header Connection $connection_upgrade;
        }}
    }}
}}
"""


class ReverseProxy(Throwaway):
    """Passes requests on to `web_url`.

    `buffering_url` has TLS and HTTP/2, and nginx's defaults towards the service. `streaming_url`
    is set up as for WebSockets: it reuses connections, and passes on chunks and `Upgrade`.
    """

    def __init__(self, web_url: str, ca: Authority) -> None:
        super().__init__()
        self._web, self._ca = web_url.removeprefix("http://"), ca
        self._ports = {"buffering": free_port(), "streaming": free_port()}
        self.buffering_url = f"https://127.0.0.1:{self._ports['buffering']}"
        self.streaming_url = f"http://127.0.0.1:{self._ports['streaming']}"

    def _open(self) -> None:
        program, folder = find_program("nginx", "nginx-light"), self._make_folder()
        certificate = self._ca.issue().private_key_and_cert_chain_pem
        certificate.write_to_path(str(folder / "certificate.pem"))
        (folder / "nginx.conf").write_text(_CONFIGURATION.format(web=self._web, **self._ports))
        command = [program, "-p", folder, "-c", "nginx.conf"]
        self.process = Process("nginx", command, folder / "nginx.log")
        self._cleanup.callback(self.process.kill)
        # nginx writes this file once it listens.
        self.process.wait_ready((folder / "nginx.pid").exists)
