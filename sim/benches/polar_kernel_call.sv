// The ports that Vitis HLS gives the kernel, in front of the C++ itself. It is a test double for
// the generated Verilog: it keeps to the same protocols, but not to the same timing.
module polar_kernel (
    input ap_clk, ap_rst_n, ap_start,
    output ap_ready,
    input [63:0] llr_TDATA, input llr_TVALID, output llr_TREADY,
    output [71:0] bits_TDATA, output bits_TVALID, input bits_TREADY,
    output [12:0] words_address0, output words_ce0, input [31:0] words_q0
);
  localparam PROGRAM_WORDS = 1 << $bits(words_address0);
  import "DPI-C" function int program_ends(input int at, input int word);
  import "DPI-C" function int beats_in(input int header);
  import "DPI-C" function int decode_frame(
      input int words[PROGRAM_WORDS], input int beats, input longint in[256],
      output longint out[32]);

  enum {IDLE, FETCH, RECEIVE, DECODE, SEND} state;
  int words[PROGRAM_WORDS], at, count;
  longint in[256], out[32];

  assign words_address0 = at, words_ce0 = state == FETCH, llr_TREADY = state == RECEIVE;
  assign bits_TVALID = state == SEND, bits_TDATA = {at == count - 1, out[at]};
  assign ap_ready = bits_TVALID && bits_TREADY && at == count - 1;

  always @(posedge ap_clk)
    if (!ap_rst_n) state <= IDLE;
    else case (state)
      IDLE: if (ap_start) {state, at} <= {FETCH, 32'd0};
      FETCH: begin
        at <= at + 1;
        if (at) words[at - 1] = words_q0;
        if (program_ends(at - 1, words_q0)) {state, at} <= {RECEIVE, 32'd0};
      end
      RECEIVE: if (llr_TVALID) begin
        in[at] = llr_TDATA;
        at <= at + 1;
        if (at + 1 == beats_in(words[0])) state <= DECODE;
      end
      DECODE: begin
        count <= decode_frame(words, at, in, out);
        {state, at} <= {SEND, 32'd0};
      end
      SEND: if (bits_TREADY) begin
        at <= at + 1;
        if (ap_ready) state <= IDLE;
      end
    endcase
endmodule
