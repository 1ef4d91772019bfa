# shellcheck shell=bash
# The library's tests under qemu: on the other architecture, and on x86 CPUs that lack AVX-512 or AVX.
source .ci/common.sh
export TOKPICK_TEST_SCALE=0.05

cat >"$work/cross.ini" <<END
[binaries]
c = '$other_cpu-linux-gnu-gcc'
ar = '$other_cpu-linux-gnu-ar'
strip = '$other_cpu-linux-gnu-strip'
pkgconfig = 'pkg-config'

[properties]
pkg_config_libdir = '/usr/lib/$other_cpu-linux-gnu/pkgconfig'
needs_exe_wrapper = false  # emulate() below supplies it

[host_machine]
system = 'linux'
cpu_family = '$other_cpu'
cpu = '$other_cpu'
endian = 'little'
END
configure "$other_cpu" -Dbench=disabled --cross-file "$work/cross.ini"
configure "$(uname -m)" -Dbench=disabled

# emulate ARCHITECTURE CPU ISA: the CPU must choose ISA by itself, and pass that ISA's tests.
emulate() {
    local qemu=("qemu-$1" -cpu "$2")
    run_tests "$1" --wrapper "${qemu[*]}" --suite "$3"
}
emulate aarch64 cortex-a53 neon
emulate x86_64 Haswell-v4 avx2
emulate x86_64 Nehalem scalar
