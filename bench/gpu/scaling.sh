# shellcheck shell=sh disable=SC2154 # the variables and the other functions are those of `run`
# The part `gpus`: data-parallel training with the real NCCL. Each GPU has the same batch.

scaled_nets='alexnet googlenet lstm256 lstm512'
scaled_batch=128

# The numbers of GPUs to train on: 1, 2, 4 and all.
scaled_counts() {
    printf '%s\n' 1 2 4 "${gpu_count:-0}" | sort -nu | awk -v all="${gpu_count:-0}" '$1 && $1 <= all'
}

# scale NET GPUS, where 0 is one GPU with no communicator.
scale() {
    case $1 in
    lstm*) set -- "$1" "$2" lstm "${1#lstm}" ;;
    *) set -- "$1" "$2" "$1" 0 ;;
    esac
    ours "$1-gpus-$2" 60 bin/scaling "$3" "$4" $scaled_batch "$2" 2
}

run_gpus() {
    if [ "${gpu_count:-0}" -lt 2 ]; then
        note several-gpus "not run" "it needs two GPUs or more"
        return
    fi
    for net in $scaled_nets; do
        for gpus in 0 $(scaled_counts); do
            scale "$net" "$gpus"
        done
    done
}

print_gpus() {
    figure '' "Data parallel with NCCL, at batch $scaled_batch on each GPU"
    for net in $scaled_nets; do
        alone=$(value "$net-gpus-0" samples_per_s)
        figure "${net}_alone_per_s" "$net with no communicator, samples/s" "$alone"
        for gpus in $(scaled_counts); do
            set --
            [ "$net-$gpus" != alexnet-4 ] || set -- ">=" 3.85
            figure "${net}_${gpus}_gpus_speedup" "  on $gpus, over that" \
                "$(quotient "$(value "$net-gpus-$gpus" samples_per_s)" "$alone")" "$@"
        done
    done
}
