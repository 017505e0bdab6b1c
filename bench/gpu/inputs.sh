# shellcheck shell=sh disable=SC2154 # the variables and the other functions are those of `run`
# The data that steps read. It is made on the machine, since it would not fit in the bundle.

write_images() {
    [ "$data" = given ] || ours write-images 60 bin/write-images "$images" 1024
}

# has_images NAME: whether step NAME can read $images.
has_images() {
    [ "$data" = given ] || after write-images "$1"
}

# Labelled texts of 8 to 400 words. As in real ones, short texts and a few words are the commonest.
# Both are drawn from geometric series, since the awk of BusyBox may have no powers.
write_texts() {
    [ -f "$texts" ] || awk 'BEGIN {
        srand(1)
        lengths[0] = 8; ranks[0] = 1
        for (n = 1; n <= 100; n++) { lengths[n] = lengths[n - 1] * 1.0399; ranks[n] = ranks[n - 1] * 1.1041 }
        for (row = 0; row < 4096; row++) {
            for (words = int(lengths[int(101 * rand())]); words > 0; words--)
                printf "w%d ", ranks[int(100 * rand())] * (1 + 0.1041 * rand())
            printf "%s\t%d\n", row % 2 ? "good" : "bad", row % 2
        } }' >"$texts"
}
