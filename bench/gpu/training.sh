#!/usr/bin/env sh
# shellcheck disable=SC2154 # the variables and the other functions are those of `run`
# The training engine's steps and figures.

nets='alexnet smallnet googlenet lstm256 lstm512 lstm1280'
solvers='sgd nesterov adagrad rmsprop adadelta adam adamw'

batches_of() {
    case $1 in
    alexnet | smallnet) echo 64 128 256 512 ;;
    *) echo 64 128 256 ;;
    esac
}

engine_step() {
    if [ -f "$scratch/find-cublas" ]; then
        ours "$@"
    else
        note "$1" skipped "no GPU, or no cuBLAS"
    fi
}

run_training_tests() {
    gpu_step find-cublas 30 bin/stoker-train time --device cuda --model smallnet --steps 1 --json
    engine_step test-layers 90 bin/cuda-hardware-layers
    engine_step test-training 40 bin/cuda-hardware-training
    engine_step test-models 60 bin/cuda-hardware-models
}

# run_net NET f32|tf32: ours and PyTorch's in turn, so that what there is time for comes in pairs.
run_net() {
    net=$1 maths=$2
    set -- --model "$net"
    [ "${net#lstm}" = "$net" ] || set -- --model lstm --hidden "${net#lstm}"
    [ "$maths" = f32 ] || set -- "$@" --tf32
    for rows in $(batches_of "$net"); do
        engine_step "$net-$rows-$maths" 40 bin/stoker-train time "$@" --batch "$rows" --steps 20 \
            --device cuda --json
    done
    # shellcheck disable=SC2046 # one word for each batch
    [ -z "$has_torch" ] ||
        step "torch-$net-$maths" 90 python3 torch_train.py shapes.json "$net" $(batches_of "$net") \
            --maths "$maths"
}

run_training() {
    if [ ! -f "$scratch/find-cublas" ]; then
        note training skipped "no GPU, or no cuBLAS"
        return
    fi
    probe='import importlib.util as u, sys; sys.exit(not u.find_spec("torch"))'
    has_torch=$(timeout 5 python3 -c "$probe" 2>>"$log" && echo yes)
    [ -n "$has_torch" ] || note torch-training skipped "python3 has no torch"
    engine_step device-copy 15 bin/copy-baseline 200000000
    for solver in $solvers; do
        engine_step "$solver" 15 bin/stoker-train time --model mlp --hidden 65536 --batch 1 \
            --steps 1 --solver "$solver" --device cuda --json
    done
    for each in $nets; do
        run_net "$each" f32
    done
    ours loader-alone 15 bin/pipebench run "$images" --json --batch 128 --device cuda --seconds 3
    engine_step from-jpegs 50 bin/stoker-train fit "$images" --model googlenet --class-count 1000 \
        --batch 128 --tail drop --lr 1e-6 --seconds 10 --device cuda --json
    for each in $nets; do
        run_net "$each" tf32
    done
}

print_net() {
    target=1
    [ "${1#lstm}" = "$1" ] || target=1.3
    for rows in $(batches_of "$1"); do
        own=$(value "$1-$rows-$2" step_ms)
        theirs=$(value "torch-$1-$2" "batch_$rows")
        figure "$1_${rows}_$2_ms" "$1, batch $rows, $2: ms" "$own"
        figure "$1_${rows}_$2_torch_ms" "  PyTorch" "$theirs"
        figure "$1_${rows}_$2_ratio" "  ratio" "$(quotient "$own" "$theirs")" "<=" $target
    done
}

# An update reads the gradients, and reads and writes the weights and one or two arrays of state.
print_solver() {
    case $1 in
    adadelta | adam*) parameter_bytes=28 ;;
    *) parameter_bytes=20 ;;
    esac
    own=$(value "$1" update_ms)
    parameters=$(value "$1" parameters)
    [ "$parameters" != null ] || parameters=0
    rate=$(quotient $((parameters * parameter_bytes * 1000)) "$own")
    figure "$1_update_ms" "$1: update, ms" "$own"
    figure "$1_over_sgd" "  over SGD" "$(quotient "$own" "$(value sgd update_ms)")"
    figure "$1_bandwidth_share" "  share of the copy bandwidth" \
        "$(quotient "$rate" "$(value device-copy device_bytes_per_s)")" ">=" 0.8
}

print_training() {
    echo "Training with $(sed -n 's/.*"kernels": *"\([^"]*\)".*/\1/p' "$scratch/find-cublas" \
        2>/dev/null | grep . || echo "no GPU or no cuBLAS")"
    for maths in f32 tf32; do
        for net in $nets; do
            print_net "$net" $maths
        done
    done
    for solver in $solvers; do
        print_solver "$solver"
    done
    resident=$(quotient 128000 "$(value googlenet-128-f32 step_ms)")
    headroom=$(quotient "$(value loader-alone samples_per_s)" "$resident")
    figure loader_headroom "googlenet: loader alone over engine alone" "$headroom"
    # The target holds only where the cores can decode fast enough.
    set --
    awk -v x="$headroom" 'BEGIN { exit !(x + 0 < 1) }' || set -- ">=" 0.95
    figure from_jpegs_share "  from JPEGs over engine alone" \
        "$(quotient "$(value from-jpegs samples_per_s)" "$resident")" "$@"
}
