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
configure_native

# emulate ARCHITECTURE CPU TESTS...: among them, `machines` checks which instruction set is chosen.
emulate() {
    local build=native
    [[ $1 != "$other_cpu" ]] || build=$1
    run_tests "$build" --wrapper "qemu-$1 -cpu $2" "${@:3}"
}
emulate aarch64 cortex-a53 --suite neon

# qemu takes minutes over AVX2's fused products. An x86 machine has run the whole suite itself, so
# there it is enough to see that no call uses an instruction that an older CPU lacks.
if [[ $other_cpu == x86_64 ]]; then
    emulate x86_64 Haswell-v4 --suite avx2
    emulate x86_64 Nehalem --suite scalar
else
    emulate x86_64 Haswell-v4 {machines,errors,golden,grammar,outputs,cases,beams,sketch}-avx2
    emulate x86_64 Nehalem --suite scalar --no-suite long
    # valgrind keeps no floating-point flags, which is where the scan looks for a NaN.
    valgrind -q --error-exitcode=1 "$work/native/tests/test_kernels" avx2 nan_is_found_anywhere
fi
