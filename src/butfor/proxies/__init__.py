"""Do the inputs that are neither sensitive nor allowed reveal a sensitive attribute?"""

from butfor.proxies.measure import measure_proxies, proxy_test
from butfor.proxies.result import Proxies

__all__ = ["Proxies", "measure_proxies", "proxy_test"]
