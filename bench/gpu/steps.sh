# shellcheck shell=sh disable=SC2154 # the variables and the other functions are those of `run`
# Runs steps within their limits, and keeps their results: `ok`, `failed` or `not run`.

mkdir "$scratch/results"
planning=''
last_ended=''

# Goes through the parts without running anything, so that the table can name what did not run.
plan_steps() {
    planning=yes
    : >"$scratch/plan"
    for part in $parts; do
        "run_$part"
    done
    planning=''
    write_results
}

# Prints NAME, RESULT and DETAIL for each step, with tabs between them.
list_steps() {
    while read -r planned; do
        outcome=$(printf 'not run\tthe run ended first')
        [ ! -f "$scratch/results/$planned" ] || read -r outcome <"$scratch/results/$planned"
        printf '%s\t%s\n' "$planned" "$outcome"
    done <"$scratch/plan"
}

# is_due NAME: several parts may ask for one step, which runs once.
is_due() {
    [ -z "$planning" ] || grep -qxF "$1" "$scratch/plan" || echo "$1" >>"$scratch/plan"
    [ -z "$planning" ] && [ ! -f "$scratch/results/$1" ]
}

# note NAME RESULT [DETAIL]
note() {
    is_due "$1" || return 0
    detail=$(printf %s "${3:-}" | tr -cd ' -~' | tr -d '\\"' | cut -c 1-160)
    printf '%s\t%s\n' "$2" "$detail" >"$scratch/results/$1"
    printf '%-22s %-8s %s\n' "$1" "$2" "$detail" >&2
    write_results
}

# after EARLIER NAME: whether step NAME has the output of step EARLIER, which it cannot do without.
after() {
    [ -f "$scratch/$1" ] || { note "$2" "not run" "it needs $1" && false; }
}

# step NAME SECONDS COMMAND...: if it passes, its standard output is kept in $scratch/NAME.
step() {
    name=$1 limit=$2
    shift 2
    is_due "$name" || return 0
    start=$(date +%s)
    left=$((part_start + part_seconds - start))
    if [ $left -le 0 ]; then
        note "$name" "not run" "no time left"
        return
    fi
    echo "==== $name: $*" >>"$log"
    # In the background, because a shell handles no signal while a command is in the foreground.
    timeout -s KILL $((left < limit ? left : limit)) "$@" >"$scratch/out" 2>"$scratch/err" &
    wait $! 2>/dev/null
    status=$? last_ended=$!
    cat "$scratch/err" "$scratch/out" >>"$log"
    judge_step
}

judge_step() {
    skips=$(sed -n 's/^\(not \)\{0,1\}ok .*# SKIP *//p' "$scratch/out")
    [ "${gpu_count:-0}" -gt 1 ] || skips=$(echo "$skips" | grep -v "$case_for_two_gpus")
    if [ "$status" -eq 137 ] && [ "$left" -lt "$limit" ] && [ "$(date +%s)" -ge $((start + left)) ]; then
        note "$name" "not run" "no time left to finish"
    elif [ "$status" -eq 137 ]; then
        note "$name" failed "killed; the limit is $limit s"
    elif [ "$status" -ne 0 ]; then
        note "$name" failed "exit status $status: $(last_complaint)"
    elif [ -n "$skips" ]; then
        note "$name" "not run" "it skipped $(echo "$skips" | tr '\n' ' ')"
    else
        mv "$scratch/out" "$scratch/$name"
        note "$name" ok "$(($(date +%s) - start)) s"
    fi
}

last_complaint() {
    { cat "$scratch/err" && grep -e '^not ok [0-9]* - ' -e 'SUMMARY' "$scratch/out"; } | tail -n 1
}

# A signal can come just after the step has started: before the next line of `step`, or before
# `timeout` is ready to pass it on. So this asks the shell for the process, and ends its whole group.
stop_step() {
    [ "${!:-}" != "$last_ended" ] || return 0
    kill -s TERM -- "-$!" 2>/dev/null || kill $!
    cat "$scratch/err" "$scratch/out" >>"$log"
    note "$name" "not run" interrupted
}

# A step of one of our programs.
ours() {
    name=$1 limit=$2
    shift 2
    # shellcheck disable=SC2086 # there may be no loader
    step "$name" "$limit" env LD_LIBRARY_PATH="$libraries" CMOCKA_MESSAGE_OUTPUT=TAP $loader "$@"
}

# Only a sure "no GPU" holds a step back. Whatever else it lacks, it finds out for itself.
has_gpu() {
    [ "$gpu_count" != 0 ] || { note "$1" "not run" "no GPU" && false; }
}

gpu_step() {
    has_gpu "$1" && ours "$@"
}
