# shellcheck shell=sh disable=SC2154 # the variables and the other functions are those of `run`
# Turns the steps' output into table.txt and results.json.

# value STEP KEY: of the step's JSON, or "null". The first counts, since stages repeat some keys.
value() {
    found=
    [ ! -f "$scratch/$1" ] ||
        found=$(grep -o "\"$2\": *\"\{0,1\}[^\",}]*" "$scratch/$1" | sed 's/^[^:]*: *"*//;q')
    echo "${found:-null}"
}

# quotient A B: or "null".
quotient() {
    if [ "$1" = null ] || [ "$2" = null ]; then
        echo null
    else
        awk -v a="$1" -v b="$2" 'BEGIN { if (b > 0) printf "%.10g\n", a / b; else print "null" }'
    fi
}

# figure KEY LABEL VALUE [">=", "<=" or "<" TARGET]. With no key and no value, it is a heading.
figure() {
    printf '%s\t%s\t%s\t%s\t%s\n' "$1" "$2" "${3:-}" "${4:-}" "${5:-}"
}

print_table() {
    echo "Stoker $(cat commit) on ${gpu:-an unnamed or missing GPU}, $(nproc) cores, $data images"
    awk -F '\t' '$1 == "" { printf "\n%s\n", $2; next } {
        x = $3 + 0
        shown = $3 == "null" ? "not measured" : sprintf(x >= 100 ? "%.0f" : "%.3f", x)
        met = $4 == "<" ? x < $5 + 0 : $4 == "<=" ? x <= $5 + 0 : x >= $5 + 0
        verdict = $3 == "null" || $4 == "" ? "" : met ? "met" : "MISSED"
        printf "%-44s %12s  %2s %-5s %s\n", $2, shown, $4, $5, verdict }' "$scratch"/figures/*
    echo
    list_steps | awk -F '\t' '{ count[$2]++ } $2 != "ok" { printf "%-22s %-8s %s\n", $1, $2, $3 }
        END { printf "steps: %d ok, %d failed, %d not run\n", count["ok"], count["failed"],
            count["not run"] }'
}

print_json() {
    printf '{\n  "version": 2,\n  "commit": "%s",\n  "gpu": "%s",\n  "data": "%s",\n' \
        "$(cat commit)" "$gpu" "$data"
    printf '  "figures": {\n'
    awk -F '\t' '$1 != "" { printf "    \"%s\": %s,\n", $1, $3 }' "$scratch"/figures/* | sed '$s/,$//'
    printf '  },\n'
    for shown in full-speed seekable slow-consumer bare-copy torch torch-spare-core; do
        printf '  "%s": %s,\n' "$shown" "$(grep . "$scratch/$shown" 2>/dev/null || echo null)"
    done
    printf '  "steps": [\n'
    list_steps | awk -F '\t' '{
        printf "    {\"name\": \"%s\", \"result\": \"%s\", \"detail\": \"%s\"},\n", $1, $2, $3
    }' | sed '$s/,$//'
    printf '  ]\n}\n'
}

# After every step, so that a run which is killed outright leaves its results too.
write_results() (
    mkdir -p "$scratch/figures"
    number=10
    for listed in $parts; do
        number=$((number + 1))
        # Only the present part's figures can have changed.
        if [ "$listed" = "$part" ] || [ ! -f "$scratch/figures/$number" ]; then
            "print_$listed" >"$scratch/figures/$number"
        fi
    done
    print_table >"$results/new" && mv "$results/new" "$results/table.txt"
    print_json >"$results/new" && mv "$results/new" "$results/results.json"
)
