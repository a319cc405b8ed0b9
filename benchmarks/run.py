"""Time Keensight's routes beside their peers, in one run, and print a Markdown table.

Run it with `make bench`, which gives it an environment of its own: OpenCV 4 can't be installed beside OpenCV 5.
"""

import argparse
import importlib
import pkgutil
import shlex
import sys
from pathlib import Path

from benchmarks import suites
from benchmarks.command_line import CommandLine, CommandLineBench
from benchmarks.harness import Bench, started

SUITES = [module.name for module in pkgutil.iter_modules(suites.__path__)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"default: all of {', '.join(SUITES)}")
    parser.add_argument("--serve", default=".venv/bin/keensight serve", help="the command that starts the service")
    parser.add_argument("--data", type=Path, help="the public data sets, for the rows that need them")
    parser.add_argument("--only", default="", help="only the rows whose title has this text")
    parser.add_argument("--command-line", action="store_true", help="time `keensight run` and `train`, not HTTP")
    options = parser.parse_args()
    with started(shlex.split(options.serve)) as ours, started([sys.executable, "-m", "benchmarks.peers"]) as peers:
        bench = Bench(ours, peers, options.data, options.only)
        if options.command_line:
            bench = CommandLineBench(CommandLine(**vars(ours)), peers, options.data, options.only)
        for name in options.suites or SUITES:
            print(f"\n### {name.capitalize()}\n\n| Case | Keensight, ms | Peer | Peer, ms | Ratio | Note |")
            print("|---|--:|---|--:|--:|---|")
            importlib.import_module(f"benchmarks.suites.{name}").run(bench)


if __name__ == "__main__":
    main()
