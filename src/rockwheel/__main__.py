import sys

from rockwheel.cli.main import main

sys.exit(main())
