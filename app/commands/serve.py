"""`keensight serve` and `keensight worker`: the processes that keep running."""

import signal
import threading
from contextlib import closing

import uvicorn

from app.logs import configure_logs
from app.main import create_app
from app.services.keys import with_key
from app.services.service import Service
from app.settings import Settings


def serve_http(host: str, port: int) -> None:
    configure_logs()
    settings = with_key(Settings(), host)
    uvicorn.run(
        create_app(settings),
        host=host,
        port=port,
        loop="asyncio",  # uvloop accepts one connection a turn, so a flood of uploads would hold up /healthz
        log_config=None,
        access_log=False,
        timeout_keep_alive=75,  # longer than load balancers keep theirs, so that we never close one as it is reused
        timeout_graceful_shutdown=round(2 * settings.time_limit_s) + 1,
    )


def work_on_jobs() -> None:
    configure_logs()
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    with closing(Service(Settings())) as service:
        service.warm_up()
        service.dispatcher.start()
        stopping.wait()
