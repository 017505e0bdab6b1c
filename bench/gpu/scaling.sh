# shellcheck shell=sh disable=SC2154 # the variables and the other functions are those of `run`
# Data-parallel training with the real NCCL: its steps and figures. Each GPU has the same batch.

scaled_nets='alexnet googlenet lstm256 lstm512'
scaled_batch=128
scaled_counts='1 2 4'

# scale NET GPUS, where 0 is one GPU with no communicator.
scale() {
    case $1 in
    lstm*) set -- "$1" "$2" lstm "${1#lstm}" ;;
    *) set -- "$1" "$2" "$1" 0 ;;
    esac
    engine_step "$1-gpus-$2" 60 bin/scaling "$3" "$4" $scaled_batch "$2" 2
}

run_scaling() {
    ours count-gpus 15 bin/scaling
    gpu_count=$(cat "$scratch/count-gpus" 2>/dev/null)
    case ${gpu_count:=0} in
    0)
        note scaling skipped "no GPU"
        return
        ;;
    1 | 2 | 4) ;;
    *) scaled_counts="$scaled_counts $gpu_count" ;;
    esac
    for each in $scaled_nets; do
        for gpus in 0 $scaled_counts; do
            [ "$gpus" -gt "$gpu_count" ] || scale "$each" "$gpus"
        done
    done
}

print_scaling() {
    echo "Data parallel with NCCL, at batch $scaled_batch on each of up to $gpu_count GPUs"
    for net in $scaled_nets; do
        alone=$(value "$net-gpus-0" samples_per_s)
        figure "${net}_alone_per_s" "$net with no communicator, samples/s" "$alone"
        for gpus in $scaled_counts; do
            set --
            [ "$net-$gpus" != alexnet-4 ] || set -- ">=" 3.85
            figure "${net}_${gpus}_gpus_speedup" "  on $gpus, over that" \
                "$(quotient "$(value "$net-gpus-$gpus" samples_per_s)" "$alone")" "$@"
        done
    done
}
