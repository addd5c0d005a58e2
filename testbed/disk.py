"""A small file system that a test can really fill."""

import errno
import subprocess

from testbed.throwaway import Throwaway


class CannotMountError(Exception):
    pass


class Disk(Throwaway):
    """A tmpfs at `folder`, so filling it takes no room on the machine's own disk."""

    def __init__(self, megabytes: int = 32) -> None:
        super().__init__()
        self._megabytes = megabytes

    def fill(self) -> None:
        """Take all of the room that is left."""
        with (self.folder / "ballast").open("ab", buffering=0) as ballast:
            try:
                while True:
                    ballast.write(bytes(2**20))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise

    def make_room(self) -> None:
        (self.folder / "ballast").unlink(missing_ok=True)

    def _open(self) -> None:
        self.folder = self._make_folder()
        command = ["mount", "-t", "tmpfs", "-o", f"size={self._megabytes}m", "tmpfs", self.folder]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            raise CannotMountError(f"A tmpfs cannot be mounted here: {result.stderr.strip()}")
        self._cleanup.callback(subprocess.run, ["umount", "--lazy", self.folder], check=True)
