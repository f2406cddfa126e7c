"""A worker process whose analysis hangs. Prints a line on each start. argv[1] is the app's URL."""

import sys
import time

from skipcast.worker import watchdog
from tests.proxy import ProxyClient
from tests.scripted_worker import FingerprintingWorker

if __name__ == "__main__":
    watchdog.STALL_TIMEOUT_SECONDS = 0.5
    FingerprintingWorker.analyse_audio = lambda *_: time.sleep(3600)
    sys.stdout.write("started\n")
    sys.stdout.flush()
    worker = FingerprintingWorker(ProxyClient(sys.argv[1]))
    while True:
        worker.process_next_job()
