"""Runs a command for as long as our own input is open.

The process that started us holds the other end of that pipe, and the system closes it however
that process ends. So not even SIGKILL leaves a server behind.
"""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

GRACE_SECONDS = 15


def main(command: list[str]) -> None:
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL)

    def stop_at_end_of_input() -> None:
        os.read(sys.stdin.fileno(), 1)
        child.terminate()
        with suppress(subprocess.TimeoutExpired):
            child.wait(GRACE_SECONDS)
        child.kill()

    signal.signal(signal.SIGTERM, lambda *_: child.terminate())
    threading.Thread(target=stop_at_end_of_input, daemon=True).start()
    child.wait()
    # We lead a process group, which holds whatever the command has left running.
    if sys.platform != "win32":
        os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main(sys.argv[1:])
