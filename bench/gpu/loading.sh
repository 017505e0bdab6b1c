# shellcheck shell=sh disable=SC2154 # the variables and the other functions are those of `run`
# The parts `loader` and `threads`: their steps and figures.

batch=256
thread_counts='1 2 4 8 16'

# load NAME SECONDS DEVICE FLAG...: a step of pipebench on the images.
load() {
    name=$1 limit=$2 device=$3
    shift 3
    has_images "$name" && { [ "$device" = cpu ] || has_gpu "$name"; } &&
        ours "$name" "$limit" bin/pipebench run "$images" --json --batch $batch --tail drop \
            --device "$device" "$@"
}

# same_digest NAME: compares the steps NAME-cpu and NAME-cuda.
same_digest() {
    after "$1-cpu" "same-$1" && after "$1-cuda" "same-$1" || return
    digest=$(value "$1-cpu" digest)
    if [ "$digest" != null ] && [ "$digest" = "$(value "$1-cuda" digest)" ]; then
        note "same-$1" ok
    else
        note "same-$1" failed "the GPU got other bytes than the CPU"
    fi
}

# same_images NAME FLAG...: at full size, which compare-devices does not reach.
same_images() {
    kind=$1
    shift
    load "$kind-cpu" 30 cpu --steps 3 --digest "$@"
    load "$kind-cuda" 30 cuda --steps 3 --digest "$@"
    same_digest "$kind"
}

run_digests() {
    same_images images
    same_images deit --recipe deit --mixup 0.8 --cutmix 1 --dtype bf16
    set -- bin/pipebench run "$texts" --json --bucket --epochs 1 --digest
    ours texts-cpu 30 "$@" --device cpu
    gpu_step texts-cuda 30 "$@" --device cuda
    same_digest texts
}

# Whether the main process is better off with a core of its own depends on the machine.
run_torch_loader() {
    cores=$(nproc)
    set -- python3 torch_loader.py "$images" --batch $batch --workers
    has_images torch && has_gpu torch && step torch 90 "$@" "$cores"
    [ "$cores" -gt 1 ] && has_images torch-spare-core && has_gpu torch-spare-core &&
        step torch-spare-core 90 "$@" $((cores - 1))
}

run_loader() {
    write_images
    write_texts
    load full-speed 30 cuda --seconds 10
    bytes=$(quotient "$(value full-speed upload_bytes)" "$(value full-speed uploads)")
    after full-speed bare-copy && ours bare-copy 20 bin/copy-baseline "${bytes%.*}"
    # A consumer that takes twice as long for a batch as the loader does.
    step_ms=$(quotient $((2 * 1000 * batch)) "$(value full-speed samples_per_s)")
    after full-speed slow-consumer && load slow-consumer 35 cuda --seconds 15 --step-ms "$step_ms"
    run_digests
    run_torch_loader
    # The second run reads just what the first has indexed, however large the data.
    load seek-build 25 cuda --seconds 4 --seek-file "$scratch/seek"
    after seek-build seekable &&
        load seekable 25 cuda --seek-file "$scratch/seek" --steps "$(value seek-build batches)"
}

print_loader() {
    figure '' "The loader, at batch $batch"
    upload=$(value full-speed upload_bytes_per_s)
    bare=$(value bare-copy upload_bytes_per_s)
    figure upload_gb_per_s "uploads, GB/s" "$(quotient "$upload" 1e9)"
    figure bare_gb_per_s "bare cudaMemcpyAsync, GB/s" "$(quotient "$bare" 1e9)"
    figure upload_ratio "  ratio" "$(quotient "$upload" "$bare")" ">=" 0.9
    figure copy_overlap "slow consumer: copy_overlap" "$(value slow-consumer copy_overlap)" ">=" 0.95
    figure stall "  stall" "$(value slow-consumer stall)" "<" 0.01
    figure steady_stall "  stall from the first batch on" "$(value slow-consumer steady_stall)"
    ours_rate=$(value full-speed samples_per_s)
    torch_rate=$(printf '%s\n' "$(value torch samples_per_s)" \
        "$(value torch-spare-core samples_per_s)" | sort -n | tail -n 1)
    figure images_per_s "Stoker, images/s" "$ours_rate"
    figure torch_images_per_s "PyTorch, images/s" "$torch_rate"
    figure speed_ratio "  ratio" "$(quotient "$ours_rate" "$torch_rate")" ">=" 2.2
    seek_rate=$(value seekable samples_per_s)
    figure seekable_images_per_s "Stoker, seekable, images/s" "$seek_rate"
    figure seekable_ratio "  over PyTorch" "$(quotient "$seek_rate" "$torch_rate")" ">=" 3
    hits=$(value seekable seek_hits)
    decoded=$(awk -v a="$hits" -v b="$(value seekable seek_misses)" 'BEGIN { print a + b }')
    figure seekable_share "  share on the fast path" "$(quotient "$hits" "$decoded")"
}

run_threads() {
    write_images
    for threads in $thread_counts; do
        load "threads-$threads" 30 cpu --threads "$threads" --seconds 5
    done
}

print_threads() {
    figure '' "The loader on the CPU alone"
    for threads in $thread_counts; do
        rate=$(value "threads-$threads" samples_per_s)
        figure "threads_${threads}_per_s" "--threads $threads, images/s" "$rate"
        [ "$threads" = 1 ] || figure "threads_${threads}_speedup" "  over one thread" \
            "$(quotient "$rate" "$(value threads-1 samples_per_s)")"
    done
}
