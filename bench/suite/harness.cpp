#include "suite/harness.h"

#include <benchmark/benchmark.h>

#include <ctime>
#include <string>

struct bench_state {
    benchmark::State &inner;
};

void bench_add(cvp_isa isa, const char *group, const char *name, bench_body *body,
               const void *argument) {
    const std::string path = std::string(cvp_isa_name(isa)) + "/" + group + "/" + name;
    benchmark::RegisterBenchmark(path.c_str(), [=](benchmark::State &inner) {
        bench_state state{inner};
        body(&state, isa, argument);
    })->Unit(benchmark::kMicrosecond);
}

double bench_time(bench_state *state, void (*run)(void *context), void *context) {
    run(context);
    const std::clock_t start = std::clock();
    for (auto _ : state->inner)
        run(context);
    const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    return seconds / static_cast<double>(state->inner.iterations());
}

void bench_report(bench_state *state, const char *name, double value) {
    state->inner.counters[name] = value;
}

void bench_label(bench_state *state, const char *label) { state->inner.SetLabel(label); }

int bench_main(int argc, char **argv) {
    benchmark::Initialize(&argc, argv);
    if (benchmark::ReportUnrecognizedArguments(argc, argv))
        return 1;
    const size_t count = benchmark::RunSpecifiedBenchmarks();
    benchmark::Shutdown();
    return count == 0;
}
