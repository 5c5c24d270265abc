// The HLS kernel behind a C function, for ctypes and for Verilator's DPI.

#include <cstdint>

#include "polar_kernel.cpp"

extern "C" int beats_in(int header) { return header_beats_in(header); }

extern "C" int program_ends(int at, int word) {
    return at >= TABLE_WORDS && instruction_descent(word) == FINISH;
}

// Decodes one frame. Returns its count of beats, or -1 if the kernel's framing is wrong.
extern "C" int decode_frame(const uint32_t* program, int beats, const uint64_t* in, uint64_t* out) {
    static ap_uint<32> words[PROGRAM_WORDS];
    for (int at = 0; at < PROGRAM_WORDS; at++) words[at] = program[at];
    hls::stream<Bits> llr;
    hls::stream<Beat> bits;
    for (int at = 0; at < beats; at++) llr.write(Bits((unsigned long long)in[at]));
    polar_kernel(llr, bits, words);
    int count = 0;
    while (!bits.empty()) {
        Beat beat = bits.read();
        if (bool(beat[LANES]) != bits.empty()) return -1;
        out[count++] = Bits(beat).to_uint64();
    }
    return llr.empty() ? count : -1;
}
