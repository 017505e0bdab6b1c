# shellcheck shell=sh disable=SC2154 # the variables and the other functions are those of `run`
# The parts `f32`, `tf32` and `training`: the engine's steps and figures.

nets='alexnet smallnet googlenet lstm256 lstm512 lstm1280'
solvers='sgd nesterov adagrad rmsprop adadelta adam adamw'

batches_of() {
    case $1 in
    alexnet | smallnet) echo 64 128 256 512 ;;
    *) echo 64 128 256 ;;
    esac
}

# time_net NET BATCH f32|tf32
time_net() {
    name=$1-$2-$3 maths=$3
    case $1 in
    lstm*) set -- --model lstm --hidden "${1#lstm}" --batch "$2" ;;
    *) set -- --model "$1" --batch "$2" ;;
    esac
    [ "$maths" = f32 ] || set -- "$@" --tf32
    gpu_step "$name" 60 bin/stoker-train time "$@" --steps 20 --device cuda --json
}

# run_nets f32|tf32: ours and PyTorch's in turn, so that what there is time for comes in pairs.
run_nets() {
    for net in $nets; do
        for rows in $(batches_of "$net"); do
            time_net "$net" "$rows" "$1"
        done
        # shellcheck disable=SC2046 # one word for each batch
        has_gpu "torch-$net-$1" && step "torch-$net-$1" 120 \
            python3 torch_train.py shapes.json "$net" $(batches_of "$net") --maths "$1"
    done
}

run_f32() {
    run_nets f32
}

run_tf32() {
    run_nets tf32
}

run_training() {
    # Batches of varying length get no graphs, and buffers that come and go.
    write_texts
    set -- bin/stoker-train fit "$texts" --model lstm --hidden 256 --batch 64 --solver adam \
        --seconds 10 --device cuda --json
    gpu_step text-varying 60 "$@" --bucket
    gpu_step text-fixed 60 "$@" --max-length 100

    write_images
    time_net googlenet 128 f32
    has_images loader-alone && gpu_step loader-alone 30 bin/pipebench run "$images" --json \
        --batch 128 --device cuda --seconds 3
    has_images from-jpegs && gpu_step from-jpegs 90 bin/stoker-train fit "$images" --json \
        --model googlenet --class-count 1000 --batch 128 --tail drop --lr 1e-6 --seconds 10 \
        --device cuda

    gpu_step device-copy 20 bin/copy-baseline 200000000
    for solver in $solvers; do
        gpu_step "$solver" 30 bin/stoker-train time --model mlp --hidden 65536 --batch 1 \
            --steps 1 --solver "$solver" --device cuda --json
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

# The heading tells if cuDNN was not used, which would explain the figures.
print_nets() {
    kernels=$(cat "$scratch"/*net-[0-9]*-"$1" 2>/dev/null |
        sed -n 's/.*"kernels": *"\([^"]*\)".*/\1/p' | head -n 1)
    figure '' "A training step in $1${kernels:+, with $kernels}"
    for net in $nets; do
        print_net "$net" "$1"
    done
}

print_f32() {
    print_nets f32
}

print_tf32() {
    print_nets tf32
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
    figure '' "Training from files, and the solvers"
    figure text_varying_per_s "lstm256, texts/s: 8 to 400 words, bucketed" \
        "$(value text-varying samples_per_s)"
    figure text_fixed_per_s "  cut or padded to 100, about their mean" \
        "$(value text-fixed samples_per_s)"
    resident=$(quotient 128000 "$(value googlenet-128-f32 step_ms)")
    headroom=$(quotient "$(value loader-alone samples_per_s)" "$resident")
    figure loader_headroom "googlenet: loader alone over engine alone" "$headroom"
    # The target holds only where the cores can decode fast enough.
    set --
    awk -v x="$headroom" 'BEGIN { exit !(x + 0 < 1) }' || set -- ">=" 0.95
    figure from_jpegs_share "  from JPEGs over engine alone" \
        "$(quotient "$(value from-jpegs samples_per_s)" "$resident")" "$@"
    for solver in $solvers; do
        print_solver "$solver"
    done
}
