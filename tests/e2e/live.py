"""A recording in progress, which a test talks to."""

import contextlib
import os
import signal
import subprocess

from support import record_command


def restore_signals():
    """The tests themselves may have been started in the background, or under nohup."""
    for name in "HUP", "INT", "QUIT", "TSTP":
        signal.signal(getattr(signal, f"SIG{name}"), signal.SIG_DFL)


class Live:
    def __init__(self, command, env):
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
            text=True, start_new_session=True, preexec_fn=restore_signals, env={**os.environ, **env},
        )  # fmt: skip

    def line(self):
        return self.process.stdout.readline().strip()

    def go_on(self):
        """Ends the program's `wait`."""
        self.process.stdin.write("\n")
        self.process.stdin.flush()

    def step(self):
        """Lets the program run up to its next `say`."""
        self.go_on()
        return self.line()

    def await_message(self, text):
        assert any(text in line for line in iter(self.process.stderr.readline, ""))

    def finish(self, status=0):
        """Returns the rest of the output, and of the messages."""
        output, messages = self.process.communicate(timeout=120)
        assert self.process.returncode == status, messages
        return output, messages


@contextlib.contextmanager
def started(command, env=None):
    live = Live([str(word) for word in command], env or {})
    try:
        yield live
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(live.process.pid, signal.SIGKILL)
        live.process.wait()


def recording(script, *flags, release="toolkit", env=None):
    return started(record_command(script, *flags, release=release), env)
