// The only file that knows Google Benchmark.
#include <benchmark/benchmark.h>

#include <cstdio>
#include <map>
#include <string>

#include "bench.h"

namespace {

size_t planned; // timings, if no flag changes the cases or their repetitions

// Repetitions are shuffled, so a case is done only near the end. Count the ones begun instead.
void show_progress(const bench_case *c) {
    static const bench_case *previous;
    static size_t begun;
    if (c != previous && ++begun % 50 == 0)
        std::fprintf(stderr, planned ? "\r%zu of %zu timings" : "\r%zu timings", begun, planned);
    previous = c;
}

void run_case(benchmark::State &state, bench_case *c) {
    show_progress(c);
    measure_begin(c);
    while (state.KeepRunning())
        state.SetIterationTime(measure_call());
    timing result = measure_end();
    state.counters = {{"median_us", result.median_us},
                      {"p99_us", result.p99_us},
                      {"read_us", result.read_us},
                      {"reads", result.mean_us / result.read_us},
                      {"GB/s", result.gigabytes_per_second}};
}

// Hands each repetition to its case, for the table.
struct Collector : benchmark::BenchmarkReporter {
    std::map<std::string, bench_case *> cases;

    bool ReportContext(const Context &) override { return true; }

    void ReportRuns(const std::vector<Run> &runs) override {
        for (const Run &run : runs) {
            bench_case *c = cases.at(run.run_name.function_name);
            auto counter = [&](const char *name) { return run.counters.at(name).value; };
            if (run.run_type == Run::RT_Iteration && c->run_count < COUNT(c->runs))
                c->runs[c->run_count++] = {run.GetAdjustedRealTime(), counter("median_us"),
                                           counter("p99_us"), counter("read_us"), counter("GB/s")};
        }
    }
};

} // namespace

void shim_start(int *argc, char **argv) { benchmark::Initialize(argc, argv); }

void shim_describe(const char *key, const char *value) { benchmark::AddCustomContext(key, value); }

size_t shim_run(bench_case *cases, size_t count, size_t repetitions, bool silent) {
    planned = count * repetitions;
    Collector collector;
    for (bench_case *c = cases; c < cases + count; c++) {
        collector.cases[c->name] = c;

        benchmark::RegisterBenchmark(c->name, run_case, c)
            ->UseManualTime()
            ->Unit(benchmark::kMicrosecond);
    }
    size_t chosen = benchmark::RunSpecifiedBenchmarks(silent ? &collector : nullptr);
    benchmark::Shutdown();
    std::fprintf(stderr, "\r%40s\r", "");
    return chosen;
}
