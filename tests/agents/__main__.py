"""`make agents` starts this in a new network namespace. It brings loopback up and runs the checks."""

import fcntl
import socket
import struct
import sys
from pathlib import Path

import pytest

SET_INTERFACE_FLAGS, UP = 0x8914, 0x1

if [name for _, name in socket.if_nameindex()] != ["lo"]:
    sys.exit("The real agents run only where loopback is the whole network. Use `make agents`.")
with socket.socket() as handle:
    fcntl.ioctl(handle, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", UP))
checks = Path(__file__).with_name("real_agents.py")
sys.exit(pytest.main([str(checks), "-q", "-s", "--tb=short", "-p", "no:cacheprovider", *sys.argv[1:]]))
