// The speed peer for two-stage pipelines: an event loop on std::priority_queue for that job alone.
// First stages go in order; a second stage's priority is its own first stage's run time.
#include <cstdint>
#include <functional>
#include <queue>
#include <utility>
#include <vector>

// Task 2 i is pipeline i's first stage, and task 2 i + 1 its second.
extern "C" void two_stage(const double* first, const double* second, int64_t pipelines,
                          int64_t workers, double* start, double* end, int64_t* worker) {
    using Entry = std::pair<double, int64_t>;
    std::priority_queue<Entry, std::vector<Entry>, std::greater<Entry>> events;
    std::priority_queue<Entry> ready;
    std::vector<int64_t> running(workers);
    int64_t next = 0;
    auto launch = [&](double now, int64_t w) {
        int64_t task;
        if (next < pipelines) {
            task = 2 * next++;
        } else if (!ready.empty()) {
            task = ready.top().second;
            ready.pop();
        } else {
            return;
        }
        start[task] = now;
        end[task] = now + (task % 2 ? second : first)[task / 2];
        worker[task] = w;
        running[w] = task;
        events.emplace(end[task], w);
    };
    for (int64_t w = 0; w < workers; ++w) launch(0.0, w);
    while (!events.empty()) {
        const auto [now, w] = events.top();
        events.pop();
        if (running[w] % 2 == 0) ready.emplace(first[running[w] / 2], running[w] + 1);
        launch(now, w);
    }
}
