"""Install conda-forge packages on a machine that has no conda program: conda.py PREFIX PACKAGE..."""

import asyncio
import sys

from rattler import VirtualPackage, install, solve


async def main(prefix, packages):
    records = await solve(["conda-forge"], packages, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix, show_progress=sys.stderr.isatty())


asyncio.run(main(sys.argv[1], sys.argv[2:]))
