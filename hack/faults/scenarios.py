"""Each scenario raises a Failure at the first broken promise, and returns a line that says what it did."""

import random
import shutil
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from faults import deletions
from faults.disk import Disk
from faults.ledger import DEFAULT, TENANT, Ledger, noise
from faults.process import Insula, Refusal
from harness.client import Failure, until
from harness.tools import output_of

MIB = 1 << 20
# docs/operations.md promises this.
DISK_FLOOR = 100 * MIB


def kills(binary: Path, folder: Path, rounds: int, dice: random.Random) -> str:
    with Insula(binary, folder / "data", folder / "log") as server:
        return _crashes(server, rounds, dice, server.kill)


def power_cuts(binary: Path, folder: Path, rounds: int, dice: random.Random) -> str:
    with Disk(folder) as disk, Insula(binary, disk.path / "data", folder / "log") as server:

        def cut() -> None:
            server.kill()
            disk.cut_power()

        return _crashes(server, rounds, dice, cut)


def _crashes(server: Insula, rounds: int, dice: random.Random, crash: Callable[[], None]) -> str:
    def crash_while_starting(within_seconds: float) -> None:
        server.launch()
        time.sleep(dice.uniform(0, within_seconds))
        crash()

    # The very first start, which makes the store and the keys, is cut short too.
    for patience in range(1, 6):
        crash_while_starting(0.01 * patience)
    server.start()
    ledger, cut_short = Ledger(server, dice), 0
    for number in range(rounds):
        deletion = deletions.Deletion(server, deletions.KINDS[number % len(deletions.KINDS)])
        with ledger.traffic():
            _await_more(lambda: ledger.acknowledged, dice.randint(10, 200), "writes are acknowledged")
            deletion.begin()
            time.sleep(dice.choice((0, 0.002, 0.01, 0.05)) * dice.random())
            crash()
        if number % 3 == 0:
            crash_while_starting(server.start_seconds)
        server.start()
        ledger.check_revisions()
        ledger.check_writes()
        cut_short += deletion.was_cut_short()
        ledger.check_quota()
    return f"{ledger.acknowledged} acknowledged writes kept; {cut_short} deletions were cut short and finished"


def _await_more(count: Callable[[], int], more: int, what: str) -> None:
    goal = count() + more
    until(lambda: count() >= goal, what, seconds=180, every=0.003)


def full_disks(binary: Path, folder: Path, rounds: int, dice: random.Random) -> str:
    def readiness() -> int:
        return server.root.send("GET", "/readyz").code

    with Disk(folder) as disk, Insula(binary, disk.path / "data", folder / "log") as server:
        server.start()
        ledger = Ledger(server, dice)
        for number in range(rounds):
            disk.fill()
            with ledger.traffic():
                _await_more(lambda: ledger.answers(503), 20, "writes are refused")
            # Long enough for it to try the disk again.
            time.sleep(1.5)
            if readiness() < 500 or server.at(TENANT).send("POST", f"{DEFAULT}/secrets", _named("no")).code != 503:
                raise Failure("on a full disk it is ready, or does not refuse a write with 503")
            if "No space left on device (os error" not in server.log.read_text():
                raise Failure("its log does not say that the disk is full")
            ledger.check_writes()
            if number % 3 == 2:
                server.kill()
                with suppress(Refusal):
                    server.start()
            disk.make_room()
            if not server.process:
                server.start()
            until(lambda: readiness() == 200, "it is ready again")
            ledger.check_writes()
            with ledger.traffic():
                _await_more(lambda: ledger.acknowledged, 20, "writes are acknowledged again")
            server.kill()
            disk.cut_power()
            server.start()
            ledger.check_revisions()
            ledger.check_writes()
            ledger.check_quota()
        return f"{ledger.answers(503)} refused writes stayed away; {ledger.acknowledged} acknowledged ones were kept"


def _named(name: str) -> dict[str, object]:
    return {"metadata": {"name": name}}


def damage(binary: Path, folder: Path, rounds: int, dice: random.Random) -> str:
    """Harms copies of a store that has been restarted and has reused its space."""
    original, refused = folder / "original", 0
    with Insula(binary, folder / "data", folder / "log") as server:
        server.start()
        ledger = Ledger(server, dice)
        for writes in 2000, 800:
            with ledger.traffic():
                _await_more(lambda: ledger.acknowledged, writes, "writes are acknowledged")
            server.kill()
            shutil.rmtree(original, ignore_errors=True)
            shutil.copytree(server.data, original)
            server.start()
        for _ in range(rounds):
            server.kill()
            shutil.rmtree(server.data)
            shutil.copytree(original, server.data)
            _harm(server.data / "store/db", dice)
            try:
                server.start()
            except Refusal as refusal:
                if "store/db is damaged" not in str(refusal):
                    raise
                refused += 1
            else:
                ledger.check_revisions()
                ledger.check_writes()
    return f"{refused} were refused by name; the rest had lost nothing"


def _harm(path: Path, dice: random.Random) -> None:
    with path.open("r+b") as file:
        place = dice.randrange(path.stat().st_size)
        # One in four hits the header of a segment.
        file.seek(dice.choice((place, place, place, place - place % (8 * MIB) + dice.randrange(24))))
        if dice.random() < 0.15:
            file.truncate()
        else:
            file.write(dice.choice((bytes, dice.randbytes))(dice.choice((1, 512, 4096, MIB))))


def growth(binary: Path, folder: Path, megabytes: int, dice: random.Random) -> str:
    """Rewrites data that cannot be compressed, some of it far more often than the rest."""
    size, maps = 32 << 10, f"{DEFAULT}/configmaps"
    count, peak, text = megabytes * MIB // size, 0, noise(dice, 16 * MIB)

    def write(method: str, number: int) -> None:
        start = dice.randrange(len(text) - size)
        body = _named(f"m{number}") | {"data": {"v": text[start : start + size]}}
        server.root.must(method, maps if method == "POST" else f"{maps}/m{number}", body)

    with Insula(binary, folder / "data", folder / "log") as server, ThreadPoolExecutor(4) as pool:
        server.start()
        list(pool.map(write, ["POST"] * count, range(count)))
        steps = max(10 * megabytes, 160) // 4
        for _ in range(steps):
            chosen = [int(count * dice.random() ** 3) for _ in range(4 * MIB // size)]
            list(pool.map(write, ["PUT"] * len(chosen), chosen))
            peak = max(peak, server.disk_bytes())
        server.root.must("DELETE", maps)
        server.kill()
        output_of(binary, "compact", "--data-dir", server.data)
        found = f"{steps * 4} MiB of updates took at most {peak // MIB} MiB ({peak / MIB / megabytes:.1f} times live)"
        found += f"; {server.disk_bytes() / MIB:.1f} MiB once deleted and compacted"
        if peak > max(4 * megabytes * MIB, DISK_FLOOR) or server.disk_bytes() > 9 * MIB:
            raise Failure(found)
        return found
