# shellcheck shell=sh disable=SC2034,SC2154 # the variables are those of `run`
# Finds out what the machine has.

# Sets `libraries` and `loader`, with which our programs start. PyTorch gets neither.
find_libraries() {
    libraries=$PWD/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}

    # cuBLAS, cuDNN and NCCL: those in PyTorch's wheels, which it is compared on, or else the machine's.
    wheels=$(timeout 20 python3 -c 'import glob, nvidia
print("".join(":" + d for root in nvidia.__path__ for d in glob.glob(root + "/*/lib")))' 2>/dev/null)
    libraries=$libraries$wheels:/usr/local/cuda/lib64

    if ! LD_LIBRARY_PATH=$libraries bin/stoker-train --version >>"$log" 2>&1; then
        echo "This machine's C library will not do, so the bundled one is used." | tee -a "$log"
        libraries=$PWD/lib/glibc:$libraries
        loader=lib/glibc/ld-linux-x86-64.so.2
    fi
}

# Sets `gpu` to a name and `gpu_count` to a number. Each stays empty if there is no answer.
find_gpus() {
    gpu=$(timeout 20 nvidia-smi --query-gpu=name,driver_version --format=csv,noheader 2>/dev/null |
        head -n 1 | tr -cd 'A-Za-z0-9 .,-')
    # shellcheck disable=SC2086 # there may be no loader
    gpu_count=$(timeout -s KILL 30 env LD_LIBRARY_PATH="$libraries" $loader bin/scaling 2>>"$log")
}
