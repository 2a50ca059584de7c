from rockwheel.pytorch.checkout import check_out as check_out
from rockwheel.pytorch.checkout import default_repository as default_repository
from rockwheel.pytorch.checkout import parse_source as parse_source
