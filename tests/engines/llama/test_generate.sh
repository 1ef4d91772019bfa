#!/usr/bin/env bash
# The example writes sense, and takes llama.cpp's flags as llama.cpp does: test_generate.sh PROGRAM
set -euxo pipefail
generate() { "$program" -m "$TOKPICK_GGUF" --threads 1 "$@"; }
program=$1

[[ $(generate --prompt "1, 2, 3, 4, 5," -t 0 --stop ", 9") == " 6, 7, 8" ]]
generate --speed -n 6 | grep "tokpick, direct"
generate --help | grep -e "-t and -p"

refusal=$(generate -n 1 --mirostat-ent 3 2>&1) && exit 1
[[ $refusal == *"--mirostat-ent needs --mirostat 2" ]]
generate -n 1 --mirostat-ent 3 --mirostat 2

hot() { generate -n 12 -t 2 --min-p 0 "$@"; }
[[ $(hot --seed -1) != "$(hot --seed -1)" ]]

# The letters have left a window of 64 tokens, so only a longer one penalises them.
recite() {
    generate -t 0 -n 3 --presence-penalty 20 "$@" \
        --prompt "a b c d e f g h i j k l m n o p q r s t u v w x y z$(printf ' .%.0s' {1..70}) a b c d e f"
}
[[ $(recite) == " g h i" && $(recite --repeat-last-n -1) != " g h i" ]]

# DRY spares this repeat only if "n" or "none" is a breaker.
chant() { generate -t 0 -n 1 --dry-multiplier 20 --prompt "$(printf ' all or none%.0s' {1..5}) all or" "$@"; }
[[ $(chant --dry-sequence-breaker n) == " none" ]]
[[ $(chant --dry-sequence-breaker n --dry-sequence-breaker none) != " none" ]]
