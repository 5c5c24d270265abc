// Yosys's library has no delays for these cells, so each is timed as cells that have.
module LUT6_2 #(parameter INIT = 0) (output O6, O5, input I0, I1, I2, I3, I4, I5);
  LUT6 six (.O(O6), .I0(I0), .I1(I1), .I2(I2), .I3(I3), .I4(I4), .I5(I5));
  LUT5 five (.O(O5), .I0(I0), .I1(I1), .I2(I2), .I3(I3), .I4(I4));
endmodule
module RAM32X1S #(parameter INIT = 0, IS_WCLK_INVERTED = 0) (output O, input D, WCLK, WE, A0, A1, A2, A3, A4);
  RAM32X1D both (.SPO(O), .D(D), .WCLK(WCLK), .WE(WE), .A0(A0), .A1(A1), .A2(A2), .A3(A3), .A4(A4));
endmodule
module RAM64X1S #(parameter INIT = 0, IS_WCLK_INVERTED = 0) (output O, input D, WCLK, WE, A0, A1, A2, A3, A4, A5);
  RAM64X1D both (.SPO(O), .D(D), .WCLK(WCLK), .WE(WE), .A0(A0), .A1(A1), .A2(A2), .A3(A3), .A4(A4), .A5(A5));
endmodule
module RAM128X1S #(parameter INIT = 0, IS_WCLK_INVERTED = 0) (output O, input D, WCLK, WE, A0, A1, A2, A3, A4, A5, A6);
  RAM128X1D both (.SPO(O), .D(D), .WCLK(WCLK), .WE(WE), .A({A6, A5, A4, A3, A2, A1, A0}));
endmodule
module RAM256X1S #(parameter INIT = 0, IS_WCLK_INVERTED = 0) (output O, input D, WCLK, WE, input [7:0] A);
  wire low, high;
  RAM128X1D first (.SPO(low), .D(D), .WCLK(WCLK), .WE(WE), .A(A[6:0]));
  RAM128X1D second (.SPO(high), .D(D), .WCLK(WCLK), .WE(WE), .A(A[6:0]));
  MUXF8 pick (.O(O), .I0(low), .I1(high), .S(A[7]));
endmodule
