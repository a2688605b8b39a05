import gc

import django

from agentbill_site.processes import end_with_serve

end_with_serve()
django.setup()

from agentbill_site.routing import application  # noqa: E402

# What is loaded by now stays for good, and a call's own objects are freed as it ends. The default settings would
# walk through them all several times a second under load.
gc.freeze()
gc.set_threshold(50_000)

__all__ = ["application"]
