import sys

from relucert.cli.main import main

sys.exit(main())
