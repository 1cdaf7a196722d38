// The speed peer: list scheduling on std::priority_queue, with ties to the lowest worker.
#include <cstdint>
#include <functional>
#include <queue>
#include <utility>
#include <vector>

extern "C" void schedule(const double* durations, int64_t tasks, int64_t workers,
                         double* start, double* end, int64_t* worker) {
    using Slot = std::pair<double, int64_t>;
    std::vector<Slot> slots(workers);
    for (int64_t w = 0; w < workers; ++w) slots[w] = {0.0, w};
    std::priority_queue<Slot, std::vector<Slot>, std::greater<Slot>> free_at(
        std::greater<Slot>(), std::move(slots));
    for (int64_t i = 0; i < tasks; ++i) {
        const auto [time, w] = free_at.top();
        free_at.pop();
        start[i] = time;
        end[i] = time + durations[i];
        worker[i] = w;
        free_at.emplace(end[i], w);
    }
}

extern "C" void schedule_each(const double* rows, int64_t runs, int64_t tasks, int64_t workers,
                              double* start, double* end, int64_t* worker) {
    for (int64_t run = 0; run < runs; ++run)
        schedule(rows + run * tasks, tasks, workers, start, end, worker);
}
