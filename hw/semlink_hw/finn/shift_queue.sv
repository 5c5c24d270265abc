// Behaves as a shift register with a movable tap, and is built as a ring buffer in LUT RAM.
// `odat` is the word that `age` later pushes have followed. Nothing in it needs a reset.
module shift_queue #(
    int unsigned WIDTH,
    int unsigned DEPTH,
    localparam int unsigned AGE_BITS = $clog2(DEPTH)
) (
    input  logic                clk,
    input  logic                push,
    input  logic [WIDTH-1:0]    idat,
    input  logic [AGE_BITS-1:0] age,
    output logic [WIDTH-1:0]    odat
);
    (* RAM_STYLE = "distributed" *)
    logic [WIDTH-1:0] Ring[2**AGE_BITS];
    logic [AGE_BITS-1:0] Next = 0;
    uwire [AGE_BITS-1:0] tap = Next + ~age;

    always_ff @(posedge clk) begin
        if (push) begin
            Ring[Next] <= idat;
            Next <= Next + 1;
        end
    end
    assign odat = Ring[tap];
endmodule
