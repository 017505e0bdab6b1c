"""Starts Open MPI 4 or 5 for a job on this machine alone, which talks through shared memory."""

import os
import subprocess

COMMON = "--oversubscribe --mca pml ob1"
# Neither then needs ssh. Version 5 refuses the loopback where there is another interface.
VERSION_4 = "--mca btl self,vader --mca plm isolated --mca oob_tcp_if_include lo"
VERSION_5 = "--mca btl self,sm --prtemca plm ssh --prtemca plm_ssh_agent false"


def local_mpirun(program: str = "mpirun") -> list[str]:
    """The command, up to the binding and the count of ranks."""
    version = subprocess.check_output([program, "--version"], text=True)
    flags = VERSION_4 if int(version.split(") ")[1].split(".")[0]) < 5 else VERSION_5
    as_root = ["--allow-run-as-root"] * (os.geteuid() == 0)
    return [program, *COMMON.split(), *flags.split(), *as_root]
