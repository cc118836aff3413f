"""A small ext4 file system in a file, which can lose power or fill up."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Self

from harness.client import Failure
from harness.tools import output_of, require

MEGABYTES = 384


class Disk:
    def __init__(self, folder: Path) -> None:
        self.image, self.path = folder / "image", folder / "disk"

    def __enter__(self) -> Self:
        require("mkfs.ext4", "install e2fsprogs")
        self.path.mkdir()
        # Nothing may write in the background while the image is copied.
        options = "lazy_itable_init=0,lazy_journal_init=0"
        output_of("mkfs.ext4", "-q", "-b4096", "-m0", "-E", options, self.image, f"{MEGABYTES}M")
        self._mount()
        return self

    def __exit__(self, *_: object) -> None:
        if self.path.is_mount():
            output_of("umount", self.path)

    def _mount(self) -> None:
        if subprocess.run(["mount", "-o", "loop,commit=600", self.image, self.path], check=False).returncode:
            raise Failure("NOT TESTED: power cuts and full disks need loop mounts, so root and /dev/loop*")

    def cut_power(self) -> None:
        """Keeps only what has reached the device. Whoever was writing must be dead."""
        canary, copy = self.path / "never-synced", self.image.with_name("copy")
        canary.write_text("lost")
        output_of("cp", "--sparse=always", self.image, copy)
        output_of("umount", self.path)
        copy.replace(self.image)
        self._mount()
        if canary.exists() and canary.read_text():
            print("warning: something synced this file system, so that cut lost less than it could have")
        canary.unlink(missing_ok=True)

    def fill(self) -> None:
        with (self.path / "ballast").open("wb", buffering=0) as ballast:
            for size in 1 << 24, 1 << 20, 1 << 12:
                with suppress(OSError):
                    while True:
                        os.posix_fallocate(ballast.fileno(), os.fstat(ballast.fileno()).st_size, size)

    def make_room(self) -> None:
        (self.path / "ballast").unlink()
