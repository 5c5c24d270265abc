// Fast-SSC decoding of one frame, by the program that semlink.polar.microcode compiles.
// It follows the RTL's engine and extractor, one word of 64 lanes at a time.

#include <ap_int.h>
#include <hls_stream.h>

#include "microcode.h"

const int LLR_BITS = 6;
typedef ap_int<LLR_BITS> Llr;
typedef ap_uint<LANES * LLR_BITS> Llrs;
typedef ap_uint<LANES> Bits;
typedef ap_uint<LANES + 8> Beat;  // bit LANES marks the last of a frame

static int words_at(int stage) { return stage > LANE_STAGE ? 1 << (stage - LANE_STAGE) : 1; }

// Where the one live node of each stage keeps its first word.
static int base_at(int stage) {
    return stage < LANE_STAGE ? stage : LANE_STAGE - 1 + words_at(stage);
}

static Llr lane(const Llrs& llrs, int i) {
    return Llr(llrs(LLR_BITS * i + LLR_BITS - 1, LLR_BITS * i));
}

static void set_lane(Llrs& llrs, int i, Llr value) {
    llrs(LLR_BITS * i + LLR_BITS - 1, LLR_BITS * i) = value;
}

static Llr magnitude(Llr value) { return value < 0 ? Llr(-value) : value; }

static Llrs expand(const Bits planes[PLANES]) {
    Llrs llrs = 0;
    for (int i = 0; i < LANES; i++) {
#pragma HLS UNROLL
        int level = 0;
        for (int bit = 0; bit < PLANES - 1; bit++) level |= int(planes[bit][i]) << bit;
        int size = level < CHANNEL_KNEE ? level : 2 * level - CHANNEL_KNEE;
        set_lane(llrs, i, planes[PLANES - 1][i] ? -size : size);
    }
    return llrs;
}

static Llrs descend(bool is_f, const Llrs& left, const Llrs& right, Bits sibling) {
    Llrs llrs = 0;
    for (int i = 0; i < LANES; i++) {
#pragma HLS UNROLL
        Llr a = lane(left, i), b = lane(right, i);
        Llr least = magnitude(a) < magnitude(b) ? magnitude(a) : magnitude(b);
        Llr f = (a < 0) != (b < 0) ? Llr(-least) : least;
        ap_int<LLR_BITS + 1> sum = sibling[i] ? b - a : b + a;
        Llr g = sum > LLR_LIMIT ? Llr(LLR_LIMIT) : sum < -LLR_LIMIT ? Llr(-LLR_LIMIT) : Llr(sum);
        set_lane(llrs, i, is_f ? f : g);
    }
    return llrs;
}

static Bits decide(int leaf, int stage, const Llrs& llrs) {
    Bits hard = 0;
    ap_int<LLR_BITS + LANE_STAGE> sum = 0;
    ap_uint<LLR_BITS + LANE_STAGE> keys[LANES];  // the magnitude, then the lane to break a tie
#pragma HLS ARRAY_PARTITION variable=keys complete
    for (int i = 0; i < LANES; i++) {
#pragma HLS UNROLL
        bool used = i >> stage == 0;
        Llr value = used ? lane(llrs, i) : Llr(0);
        hard[i] = value < 0;
        if (i < LONGEST_REP) sum += value;
        keys[i] = (used ? int(magnitude(value)) : LLR_LIMIT) << LANE_STAGE | i;
    }
    for (int i = LANES - 1; i > 0; i--) {  // a tournament, which leaves its winner in keys[0]
#pragma HLS UNROLL
        if (keys[i] < keys[i & (i - 1)]) keys[i & (i - 1)] = keys[i];
    }
    if (leaf == RATE0) return 0;
    if (leaf == REP) return sum < 0 ? ~Bits(0) : Bits(0);
    return leaf == SPC && hard.xor_reduce() ? Bits(hard ^ Bits(1) << int(keys[0] % LANES)) : hard;
}

// A word of the codeword of the node at `stage` that ends in the latest leaf.
static Bits combine(Bits bits, const Bits lefts[TOP_STAGE + 1][HALF_WORDS], int leaf_stage,
                    int stage, int word) {
    for (int s = 0; s < TOP_STAGE; s++) {
#pragma HLS UNROLL
        if (s < leaf_stage || s >= stage) continue;
        Bits left = lefts[s][word & (words_at(s) - 1)];
        if (s < LANE_STAGE) {
            Bits low = (Bits(1) << (1 << s)) - 1;
            bits = bits << (1 << s) | ((bits ^ left) & low);
        } else if (!(word & words_at(s))) {
            bits ^= left;
        }
    }
    return bits;
}

static Bits transform(Bits bits) {
    for (int span = 1; span < LANES; span *= 2) {
#pragma HLS UNROLL
        for (int i = 0; i < LANES; i++)
            if (!(i & span)) bits[i] = bits[i] != bits[i + span];
    }
    return bits;
}

// One level of the inverse butterfly that gathers the information bits.
static Bits swap_pairs(Bits bits, int span, ap_uint<32> swaps) {
#pragma HLS INLINE
    Bits result = 0;
    for (int i = 0; i < LANES; i++) {
#pragma HLS UNROLL
        int pair = (i >> 1 & ~(span - 1)) | (i & (span - 1));
        result[i] = swaps[pair] ? bool(bits[i ^ span]) : bool(bits[i]);
    }
    return result;
}

static void extract(const Bits halves[2 * HALF_WORDS], const ap_uint<32> words[PROGRAM_WORDS],
                    hls::stream<Beat>& bits) {
    Bits held = 0;
    for (int at = 0; at < TABLE_WORDS; at += ROW_WORDS) {
        unsigned row = words[at + ROW_AT];
        Bits sum = 0;
        int subset = 0;
        do {
            sum ^= halves[row_word(row) | subset];
            subset = (subset - row_span(row)) & row_span(row);
        } while (subset);
        Bits gathered = row_transform(row) ? transform(sum) : sum;
        for (int level = 0; level < LANE_STAGE; level++) {
#pragma HLS UNROLL
            gathered = swap_pairs(gathered, 1 << level, words[at + SWAPS_AT + level]);
        }
        Bits fresh = ~Bits(0) << row_fill(row);
        Bits beat = (held & ~fresh) | (gathered & fresh);
        held = row_send(row) ? gathered : beat;
        if (row_send(row)) bits.write(Beat(row_last(row)) << LANES | beat);
        if (row_last(row)) break;
    }
}

void polar_kernel(hls::stream<Bits>& llr, hls::stream<Beat>& bits,
                  const ap_uint<32> words[PROGRAM_WORDS]) {
#pragma HLS INTERFACE mode=axis port=llr
#pragma HLS INTERFACE mode=axis port=bits
#pragma HLS INTERFACE mode=ap_memory port=words storage_type=rom_1p
    static Llrs nodes[LANE_STAGE + 4 * HALF_WORDS];
    static Bits lefts[TOP_STAGE + 1][HALF_WORDS], decided[HALF_WORDS], halves[2 * HALF_WORDS];
#pragma HLS ARRAY_PARTITION variable=lefts dim=1 complete

    const int top = header_top(words[HEADER_AT]);
    for (int word = 0; word < words_at(top + 1); word++) {
#pragma HLS PIPELINE II=PLANES
        Bits planes[PLANES];
        for (int plane = 0; plane < PLANES; plane++) planes[plane] = llr.read();
        nodes[base_at(top + 1) + word] = expand(planes);
    }

    int leaf_stage = 0;
    for (int at = TABLE_WORDS; at < PROGRAM_WORDS; at++) {
        const unsigned instruction = words[at];
        const int stage = instruction_stage(instruction), leaf = instruction_leaf(instruction);
        const int descent = instruction_descent(instruction), parent = base_at(stage + 1);
        // Counting down lets a long leaf overwrite the previous one while still reading it.
        for (int word = words_at(stage) - 1; word >= 0; word--) {
#pragma HLS PIPELINE II=2
#pragma HLS DEPENDENCE variable=nodes type=inter dependent=false
#pragma HLS DEPENDENCE variable=decided type=inter dependent=false
            Bits latest = decided[word & (words_at(leaf_stage) - 1)];
            Bits sibling = combine(latest, lefts, leaf_stage, stage, word);
            if (descent == G0) sibling = 0;
            lefts[stage][word] = sibling;
            if (stage == top) halves[(descent == FINISH) * HALF_WORDS + word] = sibling;

            Llrs a = nodes[parent + word];
            Llrs b = stage < LANE_STAGE ? Llrs(a >> (LLR_BITS << stage))
                                        : nodes[parent + words_at(stage) + word];
            Llrs child = descend(descent == F, a, b, sibling);
            nodes[base_at(stage) + word] = child;
            if (leaf != NONE) decided[word] = decide(leaf, stage, child);
        }
        if (leaf != NONE) leaf_stage = stage;
        if (descent == FINISH) break;
    }
    extract(halves, words, bits);
}
