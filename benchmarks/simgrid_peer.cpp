// A list scheduler on SimGrid: the least key first, then the first ready, on the first free slot.
// Input: nodes, slots a node, bandwidth (0: no network), whether links are shared, tasks; then for
// each task its cost, key and number of parents, and for each parent its number and bytes.
// Output: the makespan, and the seconds that building and running took.
#include <chrono>
#include <cstdio>
#include <iostream>
#include <queue>
#include <simgrid/s4u.hpp>

namespace sg = simgrid::s4u;
template <class T> using Least = std::priority_queue<T, std::vector<T>, std::greater<T>>;

struct Task {
    double cost, key;
    int unmet;
    std::vector<std::pair<int, double>> inputs;
    std::vector<int> children;
    sg::Host* host;
};

static std::vector<Task> tasks;
static std::vector<sg::Host*> hosts;
static Least<std::tuple<double, long, int>> ready;
static Least<int> free_slots;
static long arrivals;
static int slots;
static double bandwidth;

static void dispatch();

static void execute(Task& task, int slot) {
    for (auto [parent, bytes] : task.inputs)
        if (bandwidth && bytes && tasks[parent].host != task.host)
            sg::Comm::sendto(tasks[parent].host, task.host, bytes);
    sg::this_actor::execute(task.cost);
    free_slots.push(slot);
    for (int child : task.children)
        if (--tasks[child].unmet == 0) ready.emplace(tasks[child].key, arrivals++, child);
    dispatch();
}

static void dispatch() {
    while (!ready.empty() && !free_slots.empty()) {
        Task& task = tasks[std::get<2>(ready.top())];
        int slot = free_slots.top();
        ready.pop();
        free_slots.pop();
        task.host = hosts[slot / slots];
        sg::Actor::create("task", task.host, [&task, slot] { execute(task, slot); });
    }
}

int main(int argc, char** argv) {
    int nodes, shared, count;
    std::cin >> nodes >> slots >> bandwidth >> shared >> count;
    tasks.resize(count);
    for (int i = 0; i < count; ++i) {
        std::cin >> tasks[i].cost >> tasks[i].key >> tasks[i].unmet;
        tasks[i].inputs.resize(tasks[i].unmet);
        for (auto& [parent, bytes] : tasks[i].inputs) {
            std::cin >> parent >> bytes;
            tasks[parent].children.push_back(i);
        }
        if (tasks[i].unmet == 0) ready.emplace(tasks[i].key, arrivals++, i);
    }
    const auto began = std::chrono::steady_clock::now();
    sg::Engine engine(&argc, argv);
    auto* zone = bandwidth ? sg::create_full_zone("all") : sg::create_empty_zone("all");
    for (int n = 0; n < nodes; ++n)
        hosts.push_back(zone->create_host(std::to_string(n), 1.0)->set_core_count(slots)->seal());
    for (int n = 0; bandwidth && n < nodes; ++n)
        for (int m = 0; m < n; ++m) {
            using Policy = sg::Link::SharingPolicy;
            auto* link = zone->create_link(std::to_string(n) + "-" + std::to_string(m), bandwidth);
            link->set_sharing_policy(shared ? Policy::SHARED : Policy::FATPIPE)->seal();
            zone->add_route(hosts[n]->get_netpoint(), hosts[m]->get_netpoint(), nullptr, nullptr,
                            {sg::LinkInRoute(link)});
        }
    zone->seal();
    for (int slot = 0; slot < nodes * slots; ++slot) free_slots.push(slot);
    dispatch();
    engine.run();
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - began;
    std::printf("%.17g %g\n", sg::Engine::get_clock(), took.count());
}
