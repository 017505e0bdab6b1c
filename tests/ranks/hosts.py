"""Hosts made of namespaces, each with its own name, network and disk.

The test's process first moves into namespaces of its own, so the links lead nowhere else, and the
kernel removes them, the mounts and every process when the test ends, however it ends.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

PRIVATE = ["--net", "--uts", "--ipc", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
SUBNET = "192.0.2"  # reserved for examples
# Each thing that a container or a kernel may refuse.
PROBE = """ip link add hub type bridge; ip link add here type veth peer name there; hostname probe
mount --bind /etc/hosts /etc/hosts; mount -t tmpfs none /dev/shm; nsenter --target 1 --net true"""


def isolate():
    """Starts this script again in its own namespaces. Returns None there, or else why it cannot."""
    if os.getpid() == 1 and "STOKER_TEST_ISOLATED" in os.environ:
        return None
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    if not all(map(shutil.which, ("unshare", "nsenter", "ip", "mount", "hostname"))):
        return "needs util-linux and iproute2"
    for as_user in ([], ["--map-root-user"]):
        unshare = ["unshare", *as_user, *PRIVATE]
        probe = subprocess.run([*unshare, "sh", "-ec", PROBE], capture_output=True, check=False)
        if probe.returncode == 0:
            command = [*unshare, sys.executable, *sys.argv]
            os.execvpe(command[0], command, {**os.environ, "STOKER_TEST_ISOLATED": "1"})
    return "has no right to make namespaces and links"


def shell(script, *arguments, enter=()):
    subprocess.run([*enter, "sh", "-ec", script, "sh", *map(str, arguments)], check=True)


class Host:
    """It sees its own `disk` at the cluster's path `local`."""

    def __init__(self, name, number, disk, local):
        self.name, self.disk = name, disk
        self.address = f"{SUBNET}.{number}"
        disk.mkdir()
        self.keeper = subprocess.Popen(
            ["unshare", "--net", "--uts", "--ipc", "--mount", "sh", "-c", "echo; read line"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.keeper.stdout.readline()
        self.proc = Path("/proc", str(self.keeper.pid))
        self.enter = ["nsenter", "--target", self.proc.name, "--net", "--uts", "--ipc", "--mount"]
        shell(
            "ip link add to-$1 type veth peer name eth0 netns $2; ip link set to-$1 master hub up",
            name,
            self.keeper.pid,
        )
        shell(
            """hostname $1
            ip address add $2/24 dev eth0; ip link set eth0 up; ip link set lo up
            mount --bind "$3" "$4"; mount -t tmpfs none /dev/shm""",
            *(name, self.address, disk, local),
            enter=self.enter,
        )

    def received(self):
        """The bytes that have come over its link."""
        return int((self.proc / "net/dev").read_text().split("eth0:")[1].split()[0])

    def processes(self):
        """The names of those that are alive there, by their ids."""
        found = {}
        for process in Path("/proc").glob("[0-9]*"):
            try:
                if process != self.proc and (process / "ns/net").samefile(self.proc / "ns/net"):
                    found[int(process.name)] = (process / "comm").read_text().strip()
            except OSError:
                continue
        return found


class Cluster:
    """Hosts on one switch. It takes over /etc/hosts, so only an isolated process may make one."""

    def __init__(self, folder, names):
        assert os.getpid() == 1
        self.local = folder / "local"
        self.local.mkdir()
        addresses = folder / "addresses"
        addresses.touch()
        shell('mount --bind "$1" /etc/hosts; ip link add hub up type bridge', addresses)
        self.hosts = {
            name: Host(name, number, folder / name, self.local)
            for number, name in enumerate(names, 1)
        }
        lines = [f"{host.address} {host.name}\n" for host in self.hosts.values()]
        addresses.write_text("".join(["127.0.0.1 localhost\n", *lines]))
        # In the place of ssh.
        self.agent = folder / "enter"
        cases = "".join(
            f"{name}) enter='{' '.join(host.enter)}';;\n" for name, host in self.hosts.items()
        )
        self.agent.write_text(
            f'#!/bin/sh\ncase $1 in\n{cases}*) exit 255;;\nesac\nshift\nexec $enter sh -c "$*"\n'
        )
        self.agent.chmod(0o755)

    def mpirun(self, program, first):
        """The start of a command that launches from host `first`, with Open MPI 4 or 5."""
        settings = [f"OMPI_MCA_plm_rsh_agent={self.agent}", f"PRTE_MCA_plm_ssh_agent={self.agent}"]
        flags = "--allow-run-as-root --oversubscribe --mca pml ob1 --mca btl ^ofi,openib,uct"
        return [*self.hosts[first].enter, "env", *settings, program, *flags.split()]
