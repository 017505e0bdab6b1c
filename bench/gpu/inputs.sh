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
write_texts() {
    [ -f "$texts" ] || awk 'BEGIN {
        srand(1)
        for (row = 0; row < 4096; row++) {
            for (words = int(8 * 50 ^ rand()); words > 0; words--) printf "w%d ", 20000 ^ rand()
            printf "%s\t%d\n", row % 2 ? "good" : "bad", row % 2
        } }' >"$texts"
}
