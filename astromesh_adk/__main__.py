import sys

from astromesh_adk.cli import main

sys.exit(main())
