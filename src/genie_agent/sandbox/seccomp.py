"""System call filters. They take away the parts of the kernel that escapes tend to go through."""

import errno
import functools
import os

from genie_agent.sandbox.memory_file import memory_file

_CLONE_NEWUSER = 0x10000000
_TERMINAL_INJECTION = (0x5412, 0x541C)  # TIOCSTI and TIOCLINUX

_NEVER = """
    acct add_key bpf chroot delete_module fanotify_init finit_module fsconfig fsmount fsopen fspick
    init_module io_uring_enter io_uring_register io_uring_setup ioperm iopl kcmp kexec_file_load
    kexec_load keyctl mbind migrate_pages modify_ldt mount mount_setattr move_mount move_pages
    name_to_handle_at open_by_handle_at open_tree perf_event_open pidfd_getfd pivot_root
    process_vm_readv process_vm_writev ptrace quotactl reboot request_key set_mempolicy setns
    swapoff swapon syslog umount2 unshare userfaultfd
"""
_PROCESSES_AND_SOCKETS = "bind clone connect fork listen socket socketpair vfork"


@functools.cache
def compiled_filter(*, alone: bool) -> bytes:
    """A BPF program. With `alone`, the process can also start no other and open no socket."""
    import pyseccomp as seccomp  # It fails to import without libseccomp, which the probe reports.

    refuse = seccomp.ERRNO(errno.EPERM)
    rules = seccomp.SyscallFilter(seccomp.ALLOW)
    for name in _NEVER.split() + (_PROCESSES_AND_SOCKETS.split() if alone else []):
        rules.add_rule(refuse, name)
    # A filter cannot see clone3's flags. On ENOSYS, libc falls back to clone.
    rules.add_rule(seccomp.ERRNO(errno.ENOSYS), "clone3")
    if not alone:
        new_user = seccomp.Arg(0, seccomp.MASKED_EQ, _CLONE_NEWUSER, _CLONE_NEWUSER)
        rules.add_rule(refuse, "clone", new_user)
    for request in _TERMINAL_INJECTION:
        rules.add_rule(refuse, "ioctl", seccomp.Arg(1, seccomp.MASKED_EQ, 0xFFFFFFFF, request))
    with os.fdopen(memory_file("seccomp"), "w+b") as program:
        rules.export_bpf(program)
        program.seek(0)
        return program.read()
