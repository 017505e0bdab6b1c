# shellcheck shell=sh disable=SC2154 # the variables and the other functions are those of `run`
# The parts `tests` and `sanitizer`, which measure nothing.

# shellcheck disable=SC2034 # the one case that a run on one GPU may skip
case_for_two_gpus=test_device_one_from_a_fresh_thread

run_tests() {
    ours test-export 20 bin/device_export
    gpu_step example 30 bin/cuda_trainer
    for program in bin/cuda-hardware-*; do
        gpu_step "test-${program#bin/cuda-hardware-}" 120 "$program"
    done
    # shellcheck disable=SC2086 # there may be no loader
    has_gpu compare-devices &&
        step compare-devices 180 sh compare-devices samples bin/pipebench bin/stoker-train \
            env LD_LIBRARY_PATH="$libraries" $loader
    gpu_step nccl-one-gpu 60 bin/scaling mlp 8 2 1 0
    has_gpu python-streams &&
        step python-streams 90 env LD_LIBRARY_PATH="$PWD/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" \
            python3 python_streams.py
}

# sanitize TOOL NAME SECONDS COMMAND...
sanitize() {
    tool=$1 name=$1-$2 limit=$3
    shift 3
    sanitizer=$(PATH=$PATH:/usr/local/cuda/bin command -v compute-sanitizer)
    if [ -z "$sanitizer" ] || [ -n "$loader" ]; then
        note "$name" "not run" "no compute-sanitizer that can run it"
    else
        # Some tests make calls fail on purpose.
        gpu_step "$name" "$limit" "$sanitizer" --tool "$tool" --error-exitcode 1 \
            --report-api-errors no "$@"
    fi
}

# The limits add up to the time of a part, so the slowness of one step costs no other its turn.
run_sanitizer() {
    write_texts
    sanitize memcheck kernel 30 bin/cuda-hardware-kernel
    sanitize memcheck finishing 40 bin/cuda-hardware-finishing
    sanitize memcheck staging 70 bin/cuda-hardware-staging
    sanitize memcheck example 20 bin/cuda_trainer
    sanitize memcheck layers 120 bin/cuda-hardware-layers
    sanitize memcheck training 80 bin/cuda-hardware-training
    sanitize memcheck text 50 bin/stoker-train fit "$texts" --model lstm --hidden 16 --bucket \
        --batch 4 --steps 6 --device cuda --json
    sanitize racecheck layers 120 bin/cuda-hardware-layers
}

print_tests() {
    :
}

print_sanitizer() {
    :
}
