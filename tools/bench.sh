#!/usr/bin/env bash
# Installs what is missing, builds, and prints the throughput report. Arguments go to tokpick-bench,
# but for these two:
#   --html FILE   also writes the report, with its charts, as one HTML file; $PYTHON may name
#                 a Python that has matplotlib and tabulate
#   --peers       also times the peers, which it installs into build-peers/ or $TOKPICK_PEERS
# shellcheck source=tools/setup.sh
source "$(dirname "$0")/setup.sh" --tools-only

refuse() {
    echo "bench.sh: $*" >&2
    exit 1
}

arguments=() folder=$build peers='' saved=''
unset html
while (($#)); do
    case $1 in
    --html)
        html=${2-}
        (($# == 1)) || shift
        ;;
    --html=*) html=${1#*=} ;;
    --peers) folder=$root/build-all peers=$(realpath -m "${TOKPICK_PEERS:-$root/build-peers}") ;;
    --benchmark_out=*) saved=${1#*=} arguments+=("$1") ;;
    *) arguments+=("$1") ;;
    esac
    shift
done

if [[ ${html+given} ]]; then
    [[ -n $html && $html != -* && ! -d $html ]] || refuse "--html needs the name of a file"
    [[ -w $(dirname "$html") ]] || refuse "$html: its folder is missing, or cannot be written"
    has_libraries='import matplotlib, tabulate; assert matplotlib.__version_info__ >= (3, 7)'
    draws() { "$python" -c "$has_libraries" 2>/dev/null; }
    python=${PYTHON:-python3}
    draws || python=$build/report-venv/bin/python
    draws || for each in 'matplotlib>=3.7' tabulate; do pip_install "$build/report-venv" "$each"; done
fi

if [[ -n $peers ]]; then
    [[ -d $peers ]] || echo "Installing the peers into $peers" >&2
    quietly "$root/tools/install-peers.sh" "$peers"
fi
build_target "$folder" tokpick-bench ${peers:+"-Dpeers=$peers"}
command=("$folder/bench/tokpick-bench" ${arguments[@]+"${arguments[@]}"})
[[ ${html+given} ]] || exec "${command[@]}"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
touch "$scratch/start"
saved=${saved:-$scratch/run.json}
# A wrong --engine fails the run, and its report is still wanted.
status=0
"${command[@]}" --benchmark_out="$saved" || status=$?
if [[ -s $saved && $saved -nt $scratch/start ]]; then
    "$python" "$root/bench/report.py" "$saved" --html "$html" >&2
fi
exit $status
