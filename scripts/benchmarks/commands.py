"""How quickly the command starts, and how a repair's time grows through each way of asking."""

import itertools
import subprocess
import sys

from installation import Genie
from report import Row, median_ms

from support.forge import Forge
from support.registry import serve_registry

QUICK_ROUNDS, ROUNDS = 21, 3
SMALL, LARGE = 10, 1000


def repairs(genie):
    site, numbers = genie.site, itertools.count()

    def broken(lines):
        """No two are alike, so no result is reused."""
        filler = "".join(f'  a{n} = "{next(numbers)}";\n' for n in range(lines))
        return f"let\n{filler}  greeting = 1;\nin {{ b = greting; }}\n"

    def question(lines):
        return f"Why does default.nix fail?\n```nix\n{broken(lines)}```"

    def fix(lines):
        genie.command("fix", site.secret("default.nix", broken(lines)))

    def ask(lines):
        stranger = ("--as", "@stranger:example.org")
        assert "verified" in genie.command("ask", "-", *stranger, input=question(lines).encode())

    def in_a_room(lines):
        genie.room.ask(question(lines), until="verified")

    for name, way in {"`genie fix`": fix, "`genie ask`": ask, "Matrix": in_a_room}.items():
        way(SMALL)
        times = (median_ms(lambda n=n, way=way: way(n), ROUNDS) for n in (LARGE, SMALL))
        yield Row(f"A repair through {name}: {LARGE:,} lines beside {SMALL}", *times, "ms", 2)


def measure():
    genie = Genie()
    forge = genie.own(Forge(genie.site.folder / "forge"))
    genie.site.configure(net={"allow": [forge.address]})
    serve_registry(genie.site, forge)
    with genie:
        bare = median_ms(lambda: subprocess.run([sys.executable, "-c", ""]), QUICK_ROUNDS)
        for word in ("--help", "status"):
            time = median_ms(lambda word=word: genie.command(word), QUICK_ROUNDS)
            name = f"`genie {word}`, beside 50 ms and three bare Python starts"
            yield Row(name, time, 3 * bare + 50, "ms", 1)
        yield from repairs(genie)
