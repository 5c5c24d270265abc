# The Zynq, one AXI DMA for each core, the interconnects and the reset, around the overlay's top.

proc add_ip {name vlnv {parameters {}}} {
    set cell [create_bd_cell -type ip -vlnv $vlnv $name]
    set properties {}
    dict for {key value} $parameters {
        lappend properties CONFIG.$key $value
    }
    if {[llength $properties]} {
        set_property -dict $properties $cell
    }
    return $cell
}

proc connect_pins {source args} {
    foreach pin $args {
        connect_bd_net [get_bd_pins $source] [get_bd_pins $pin]
    }
}

proc connect_bus {master slave} {
    connect_bd_intf_net [get_bd_intf_pins $master] [get_bd_intf_pins $slave]
}

proc map_segment {space segment address span} {
    assign_bd_address -offset [format 0x%08X $address] -range [format 0x%08X $span] \
        -target_address_space [get_bd_addr_spaces $space] [get_bd_addr_segs $segment] -force
}

# The boot loader sets the processor up; an overlay changes only the fabric's clock divisors. So
# what matters is that Vivado works those out from the board's own PLL, which its 50 MHz crystal
# and its gigabit Ethernet decide, and that it knows of all 512 MB of memory.
proc add_zynq {} {
    set zynq [add_ip ps7 xilinx.com:ip:processing_system7:5.5 [dict create \
        PCW_CRYSTAL_PERIPHERAL_FREQMHZ 50 \
        PCW_APU_PERIPHERAL_FREQMHZ 650 \
        PCW_PRESET_BANK0_VOLTAGE "LVCMOS 3.3V" \
        PCW_PRESET_BANK1_VOLTAGE "LVCMOS 1.8V" \
        PCW_UIPARAM_DDR_PARTNO "MT41J256M16 RE-125" \
        PCW_UIPARAM_DDR_BUS_WIDTH "16 Bit" \
        PCW_UIPARAM_DDR_FREQ_MHZ 525 \
        PCW_ENET0_PERIPHERAL_ENABLE 1 \
        PCW_ENET0_ENET0_IO "MIO 16 .. 27" \
        PCW_ENET0_PERIPHERAL_FREQMHZ "1000 Mbps" \
        PCW_USE_M_AXI_GP0 1 \
        PCW_USE_S_AXI_HP0 1 \
        PCW_S_AXI_HP0_DATA_WIDTH $::memory_bits \
        PCW_EN_CLK0_PORT 1 \
        PCW_EN_RST0_PORT 1 \
        PCW_FCLK0_PERIPHERAL_CLKSRC "IO PLL" \
        PCW_FPGA0_PERIPHERAL_FREQMHZ $::clock_mhz]]
    make_bd_intf_pins_external [get_bd_intf_pins ps7/DDR] [get_bd_intf_pins ps7/FIXED_IO]

    set timed_mhz [get_property CONFIG.PCW_ACT_FPGA0_PERIPHERAL_FREQMHZ $zynq]
    if {abs($timed_mhz - $::clock_mhz) > 0.01} {
        error "Vivado would time the design at $timed_mhz MHz, not at $::clock_mhz MHz."
    }
}

# An interconnect that lets each of `masters` reach each of `slaves`.
proc add_interconnect {name masters slaves} {
    add_ip $name xilinx.com:ip:axi_interconnect:2.1 \
        [dict create NUM_SI [llength $masters] NUM_MI [llength $slaves]]
    set prefixes {{}}
    foreach side {S M} buses [list $masters $slaves] {
        set index 0
        foreach bus $buses {
            set prefix [format %s%02d_ $side $index]
            connect_bus $bus $name/${prefix}AXI
            lappend prefixes $prefix
            incr index
        }
    }
    foreach prefix $prefixes {
        connect_pins ps7/FCLK_CLK0 $name/${prefix}ACLK
        connect_pins reset/peripheral_aresetn $name/${prefix}ARESETN
    }
}

proc create_block_design {name} {
    create_bd_design $name
    add_zynq
    add_ip reset xilinx.com:ip:proc_sys_reset:5.0
    create_bd_cell -type module -reference $::top $::instance
    connect_pins ps7/FCLK_CLK0 ps7/M_AXI_GP0_ACLK ps7/S_AXI_HP0_ACLK reset/slowest_sync_clk \
        $::instance/$::clock_pin
    connect_pins ps7/FCLK_RESET0_N reset/ext_reset_in
    connect_pins reset/peripheral_aresetn $::instance/$::reset_pin

    set movers {}
    foreach stream $::streams {
        lassign $stream dma input output
        add_ip $dma $::dma_vlnv $::dma_parameters
        connect_pins ps7/FCLK_CLK0 $dma/s_axi_lite_aclk $dma/m_axi_mm2s_aclk $dma/m_axi_s2mm_aclk
        connect_pins reset/peripheral_aresetn $dma/axi_resetn
        connect_bus $dma/M_AXIS_MM2S $::instance/$input
        connect_bus $::instance/$output $dma/S_AXIS_S2MM
        lappend movers $dma/M_AXI_MM2S $dma/M_AXI_S2MM
    }
    add_interconnect memory $movers ps7/S_AXI_HP0
    foreach mover $movers {
        map_segment [string map {M_AXI_ Data_} $mover] ps7/S_AXI_HP0/HP0_DDR_LOWOCM 0 0x20000000
    }

    set register_buses {}
    foreach segment $::segments {
        lappend register_buses [join [lrange $segment 0 1] /]
    }
    add_interconnect control ps7/M_AXI_GP0 $register_buses
    foreach segment $::segments bus $register_buses {
        lassign $segment cell - address span
        map_segment ps7/Data $bus/[expr {$cell eq $::instance ? "reg0" : "Reg"}] $address $span
    }
    validate_bd_design
    save_bd_design
}
