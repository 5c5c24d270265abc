// Clocks one Verilated core, as the master of its AXI-Lite port and both ends of its streams.
// `verilated.py` loads it. Every loop over clocks is here, and every one is bounded.

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <deque>

#include "Vcore.h"
#include "verilated.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

enum State : int32_t { STOPPED, MOVING, FINISHED, OVERRUN };
enum Fault : int32_t { NONE, BUS_HUNG, ASSERTION };

// One direction of a DMA. Python owns it, and `verilated.Transfer` has the same layout.
struct Transfer {
    uint8_t* memory;
    uint32_t length, moved;  // in bytes
    State state;
};

constexpr uint32_t BEAT_BYTES = 8;
// A DMA takes this many beats even when it has nowhere to put them, and keeps them until reset.
constexpr size_t HELD_BEATS = 4;
constexpr int BUS_PATIENCE_CYCLES = 10000;

struct Beat {
    uint64_t data;
    bool last;
};

struct Context : VerilatedContext {
    Context() {
        threads(1);
        fatalOnError(false);  // a failed assertion must not end the Python process
    }
};

struct Harness {
    Transfer &source, &sink;
    Context context;
    Vcore core{&context};
    std::deque<Beat> held;

    // Drives the streams and lets the core's outputs settle, ready for `edge`.
    void settle() {
        const uint32_t left = source.length - source.moved;
        core.s_axis_tvalid = source.state == MOVING;
        if (core.s_axis_tvalid) {
            const uint8_t* bytes = source.memory + source.moved;
            core.s_axis_tdata = 0;
            std::memcpy(&core.s_axis_tdata, bytes, std::min(left, BEAT_BYTES));
            core.s_axis_tlast = left <= BEAT_BYTES;
        }
        core.m_axis_tready = held.size() < HELD_BEATS;
        core.aclk = 0;
        core.eval();
    }

    void edge() {
        if (core.s_axis_tvalid && core.s_axis_tready) {
            source.moved = std::min(source.moved + BEAT_BYTES, source.length);
            if (core.s_axis_tlast) source.state = FINISHED;
        }
        if (sink.state == MOVING && !held.empty()) store();
        if (core.m_axis_tvalid && core.m_axis_tready) {
            held.push_back({core.m_axis_tdata, core.m_axis_tlast != 0});
        }
        core.aclk = 1;
        core.eval();
    }

    void store() {
        if (sink.length - sink.moved < BEAT_BYTES) {
            sink.state = OVERRUN;
            return;
        }
        std::memcpy(sink.memory + sink.moved, &held.front().data, BEAT_BYTES);
        sink.moved += BEAT_BYTES;
        if (held.front().last) sink.state = FINISHED;
        held.pop_front();
    }

    // Clocks until `flag` has been high at an edge, and gives the read data of that cycle.
    bool await(const CData& flag, uint32_t* data = nullptr) {
        for (int cycle = 0; cycle < BUS_PATIENCE_CYCLES; ++cycle) {
            settle();
            const bool high = flag;
            if (data) *data = core.s_axi_rdata;
            edge();
            if (high) return true;
        }
        return false;
    }

    Fault outcome(bool answered) const {
        return context.gotError() ? ASSERTION : answered ? NONE : BUS_HUNG;
    }
};

// Verilator finds the context through a thread-local, and Python may call from any thread.
static Vcore& enter(Harness* harness) {
    Verilated::threadContextp(&harness->context);
    return harness->core;
}

double sc_time_stamp() { return 0; }

EXPORT Harness* harness_create(Transfer* source, Transfer* sink) {
    auto* harness = new Harness{*source, *sink};
    Vcore& core = enter(harness);
    core.s_axi_wstrb = 0xF;
    core.s_axi_bready = core.s_axi_rready = 1;
    for (int cycle = 0; cycle < 32; ++cycle) {
        core.aresetn = cycle >= 16;
        harness->settle();
        harness->edge();
    }
    return harness;
}

EXPORT void harness_destroy(Harness* harness) {
    enter(harness).final();
    delete harness;
}

EXPORT void harness_drop_held(Harness* harness) { harness->held.clear(); }

// Runs for `cycles`, or until no transfer is moving.
EXPORT Fault harness_run(Harness* harness, uint32_t cycles) {
    enter(harness);
    while (cycles-- && (harness->source.state == MOVING || harness->sink.state == MOVING)) {
        harness->settle();
        harness->edge();
    }
    return harness->outcome(true);
}

// Writes `count` words to consecutive addresses. The shell takes address and data together.
EXPORT Fault harness_write(Harness* harness, uint32_t address, const char* words, uint32_t count) {
    Vcore& core = enter(harness);
    bool answered = true;
    for (uint32_t i = 0; i < count && answered; ++i) {
        core.s_axi_awaddr = address + 4 * i;
        std::memcpy(&core.s_axi_wdata, words + 4 * i, 4);
        core.s_axi_awvalid = core.s_axi_wvalid = 1;
        answered = harness->await(core.s_axi_awready);
        core.s_axi_awvalid = core.s_axi_wvalid = 0;
        answered = answered && harness->await(core.s_axi_bvalid);
    }
    return harness->outcome(answered);
}

EXPORT Fault harness_read(Harness* harness, uint32_t address, uint32_t* word) {
    Vcore& core = enter(harness);
    core.s_axi_araddr = address;
    core.s_axi_arvalid = 1;
    const bool accepted = harness->await(core.s_axi_arready);
    core.s_axi_arvalid = 0;
    return harness->outcome(accepted && harness->await(core.s_axi_rvalid, word));
}
