"""Runs a command for as long as our own input is open.

The process that started us holds the other end of that pipe, and the system closes it however
that process ends. So not even SIGKILL leaves a server behind.
"""

import os
import subprocess
import sys
import threading
from contextlib import suppress

import psutil

GRACE_SECONDS = 15


def main(command: list[str]) -> int:
    child = psutil.Popen(command, stdin=subprocess.DEVNULL)
    released = threading.Event()

    def wait_for_end_of_input() -> None:
        os.read(sys.stdin.fileno(), 1)
        released.set()

    threading.Thread(target=wait_for_end_of_input, daemon=True).start()
    # A process whose parent has died can no longer be found from here, so keep a list.
    family: set[psutil.Process] = set()
    while child.poll() is None:
        ending = released.wait(1)
        with suppress(psutil.NoSuchProcess):
            family = {member for member in family if member.is_running()}
            family.update(child.children(recursive=True))
            if ending:
                child.terminate()
                with suppress(psutil.TimeoutExpired):
                    child.wait(GRACE_SECONDS)
                break
    for member in [child, *family]:
        with suppress(psutil.NoSuchProcess):
            member.kill()
    return int(child.wait() != 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
