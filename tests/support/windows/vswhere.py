"""Answers as vswhere does on a machine that has the Build Tools alone. The first argument is their folder."""

import argparse
import fnmatch
import sys

PRODUCT = "microsoft.visualstudio.product.buildtools"
DEFAULT_PRODUCTS = [
    f"microsoft.visualstudio.product.{name}" for name in ("community", "professional", "enterprise")
]
COMPONENTS = {"microsoft.visualstudio.component.vc.tools.x86.x64", "microsoft.visualstudio.workload.vctools"}


class Parser(argparse.ArgumentParser):
    def error(self, message):
        print(f"Error 0x57: {message}")
        sys.exit(87)


parser = Parser(allow_abbrev=False)
for switch in ("-latest", "-prerelease", "-nologo", "-utf8"):
    parser.add_argument(switch, action="store_true")
parser.add_argument("-products", nargs="+", default=DEFAULT_PRODUCTS)
parser.add_argument("-requires", nargs="+", default=[])
parser.add_argument("-property", choices=["installationpath"], required=True)
query = parser.parse_args([word.lower() for word in sys.argv[2:]])

if any(fnmatch.fnmatch(PRODUCT, each) for each in query.products) and set(query.requires) <= COMPONENTS:
    sys.stdout.buffer.write(f"{sys.argv[1]}\r\n".encode("utf-8" if query.utf8 else "oem", "replace"))
