"""Does what CMake asks of the Windows SDK's manifest tool after an incremental link of one manifest."""

import shutil
import sys

arguments = sys.argv[1:]
manifest = arguments[arguments.index("/manifest") + 1]
(output,) = (word.removeprefix("/out:") for word in arguments if word.startswith("/out:"))
shutil.copy(manifest, output)
