// The only file that knows Google Benchmark.
#include <benchmark/benchmark.h>
#include <unistd.h>

#include <cstdio>
#include <map>
#include <string>
#include <vector>

extern "C" {
#include "timing.h"
}

namespace {

size_t planned_repetitions; // 0 if a flag may have changed them or the cases
size_t planned_timings;

// The cursor goes back to the line's start, so that whatever comes next writes over the count.
void show_progress(const std::string &text) {
    if (isatty(STDERR_FILENO))
        std::fprintf(stderr, "%-24s\r", text.c_str());
}

// Repetitions are shuffled, so a case is done only near the end. Count the ones begun instead.
void count_timing(const bench_case *c) {
    static const bench_case *previous;
    static size_t begun;
    if (c != previous && ++begun % 20 == 0)
        show_progress(std::to_string(begun) +
                      (planned_timings ? " of " + std::to_string(planned_timings) : "") +
                      " timings");
    previous = c;
}

void run_case(benchmark::State &state, bench_case *c) {
    count_timing(c);
    measure_begin(c);
    while (state.KeepRunning())
        state.SetIterationTime(measure_call());
    timing result = measure_end();
    state.counters = {{"median_us", result.median_us},
                      {"p99_us", result.p99_us},
                      {"read_us", result.read_us},
                      {"reads", result.reads},
                      {"GB/s", result.gigabytes_per_second},
                      {"MB", result.megabytes},
                      {"rows", static_cast<double>(c->rows->count)}};
}

// A case's median comes after its repetitions, and replaces them. It is all that comes under
// --benchmark_report_aggregates_only, and a single repetition has none.
struct Collector : benchmark::BenchmarkReporter {
    std::map<std::string, bench_case *> cases;

    bool ReportContext(const Context &) override { return true; }

    void ReportRuns(const std::vector<Run> &runs) override {
        for (const Run &run : runs) {
            bench_case *c = cases.at(run.run_name.function_name);
            auto counter = [&](const char *name) { return run.counters.at(name).value; };
            c->is_timed = true;
            if (run.run_type == Run::RT_Iteration || run.aggregate_name == "median")
                c->result = {run.GetAdjustedRealTime(),
                             counter("median_us"),
                             counter("p99_us"),
                             counter("read_us"),
                             counter("reads"),
                             counter("GB/s"),
                             counter("MB")};
            else if (run.aggregate_name == "cv")
                c->spread = counter("reads");
        }
    }
};

} // namespace

bool timing_start(const suite *defaults, char **flags, size_t count) {
    // The last of two flags wins. Google Benchmark keeps pointers into these.
    static std::vector<std::string> words = {
        "tokpick-bench", "--benchmark_enable_random_interleaving=true",
        "--benchmark_repetitions=" + std::to_string(defaults->repetitions),
        "--benchmark_min_time=" + std::to_string(defaults->seconds) + BENCH_SECONDS_SUFFIX};
    words.insert(words.end(), flags, flags + count);
    planned_repetitions = count == 0 ? defaults->repetitions : 0;
    std::vector<char *> argv(words.size());
    for (size_t i = 0; i < words.size(); i++)
        argv[i] = words[i].data();
    int argc = static_cast<int>(argv.size());
    benchmark::Initialize(&argc, argv.data());
    return !benchmark::ReportUnrecognizedArguments(argc, argv.data());
}

void timing_describe(const char *key, const char *value) {
    benchmark::AddCustomContext(key, value);
}

size_t timing_run(case_list *list, bool silent) {
    planned_timings = list->count * planned_repetitions;
    Collector collector;
    for (bench_case *c = list->cases; c < list->cases + list->count; c++) {
        collector.cases[c->name] = c;
        auto *registered = benchmark::RegisterBenchmark(c->name, run_case, c);
        registered->UseManualTime()->Unit(benchmark::kMicrosecond);
        if (c->fixed_calls)
            registered->Iterations(static_cast<benchmark::IterationCount>(c->fixed_calls));
    }
    size_t chosen = benchmark::RunSpecifiedBenchmarks(silent ? &collector : nullptr);
    benchmark::Shutdown();
    show_progress("");
    return chosen;
}
