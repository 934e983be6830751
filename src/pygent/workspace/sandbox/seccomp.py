"""The system call filter of the read-only sandbox. A read-only mount does not stop a connection to a Unix socket."""

import errno
import platform
import socket
import struct

from pygent.workspace.sandbox.mounts import NoSandboxError

# The kernel's name for the architecture, and its numbers for `socket` and `socketpair`.
_MACHINES = {"x86_64": (0xC000003E, 41, 53), "aarch64": (0xC00000B7, 198, 199), "riscv64": (0xC00000F3, 198, 199)}
_IO_URING_SETUP = 425  # A ring can create sockets too.
_X32_CALLS = 0x40000000

_LOAD = 0x20
_AND = 0x54
_JUMP_IF_EQUAL = 0x15
_JUMP_IF_AT_LEAST = 0x35
_RETURN = 0x06
_ALLOW = 0x7FFF0000
_FAIL = 0x00050000 | errno.EPERM

# Offsets in the kernel's `struct seccomp_data`.
_NUMBER = 0
_ARCHITECTURE = 4
_SECOND_ARGUMENT = 24


def no_sockets_filter() -> bytes:
    """A BPF program under which no socket can be created, except the connected pairs that programs use as pipes."""
    if platform.machine() not in _MACHINES:
        raise NoSandboxError(f"sockets cannot be blocked on {platform.machine()}")
    architecture, socket_call, socketpair_call = _MACHINES[platform.machine()]
    # Each row is an operation, its operand, and where to jump if it is true and if it is false.
    rows = [
        (_LOAD, _ARCHITECTURE, "next", "next"),
        (_JUMP_IF_EQUAL, architecture, "next", "fail"),
        (_LOAD, _NUMBER, "next", "next"),
        (_JUMP_IF_AT_LEAST, _X32_CALLS, "fail", "next"),
        (_JUMP_IF_EQUAL, socket_call, "fail", "next"),
        (_JUMP_IF_EQUAL, _IO_URING_SETUP, "fail", "next"),
        (_JUMP_IF_EQUAL, socketpair_call, "next", "allow"),
        (_LOAD, _SECOND_ARGUMENT, "next", "next"),
        (_AND, 0xF, "next", "next"),
        (_JUMP_IF_EQUAL, socket.SOCK_STREAM, "allow", "next"),
        (_JUMP_IF_EQUAL, socket.SOCK_SEQPACKET, "allow", "fail"),  # A datagram pair could send to any address.
        (_RETURN, _FAIL, "next", "next"),
        (_RETURN, _ALLOW, "next", "next"),
    ]
    program = b""
    for position, (operation, operand, if_true, if_false) in enumerate(rows, 1):
        skip = {"next": 0, "fail": len(rows) - 2 - position, "allow": len(rows) - 1 - position}
        program += struct.pack("HBBI", operation, skip[if_true], skip[if_false], operand)
    return program
