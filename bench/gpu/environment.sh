#!/usr/bin/env sh
# shellcheck disable=SC2034,SC2154 # the variables are the caller's
# Sets `libraries` and `loader`, with which the bundle's programs start. It needs the folder $scratch
# and the file $log. Only our own programs get our libraries, which could upset PyTorch.

mkdir "$scratch/lib"
for packed in lib/*.gz; do
    gzip -dc "$packed" >"$scratch/${packed%.gz}"
done
libraries=$PWD/lib:$scratch/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}

# cuBLAS, cuDNN and NCCL: those in PyTorch's wheels, which it is compared on, or else the machine's.
wheels=$(timeout 5 python3 -c 'import glob, nvidia
print("".join(":" + d for root in nvidia.__path__ for d in glob.glob(root + "/*/lib")))' 2>/dev/null)
libraries=$libraries$wheels:/usr/local/cuda/lib64

loader=
if ! LD_LIBRARY_PATH=$libraries bin/stoker-train --version >>"$log" 2>&1; then
    echo "This machine's C library will not do, so the bundled one is used." | tee -a "$log"
    libraries=$PWD/lib/glibc:$libraries
    loader=lib/glibc/ld-linux-x86-64.so.2
fi
