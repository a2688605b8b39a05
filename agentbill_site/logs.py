"""Keeps one-time links out of the log. A refused request is logged with its path, and leaves its link usable."""

import logging
import re

ONE_TIME_LINK = re.compile(r"(/accounts/(?:join|setup|recover)/)\S+")


class MaskLinks(logging.Filter):
    def filter(self, record: logging.LogRecord) -> bool:
        masked, found = ONE_TIME_LINK.subn(r"\1[hidden]", record.getMessage())
        if found:
            record.msg, record.args = masked, ()
        return True
