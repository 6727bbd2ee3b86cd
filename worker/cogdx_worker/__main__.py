"""`cogdx serve` becomes this process. Its arguments are the roles to run: all of them by default."""

import sys

from cogdx_service.common.settings import ROLES, SetupError
from cogdx_worker.startup import serve

try:
    serve(sys.argv[1:] or ROLES)
except SetupError as error:
    sys.exit(f"Error: {error}")
except KeyboardInterrupt:
    sys.exit(130)
