# Builds the semlink overlay for a PYNQ-Z2, and packs it for `semlink flash`:
#
#   vivado -mode batch -notrace -source build.tcl
#
# settings.tcl holds all that differs between overlays. These scripts keep to Tcl 8.5.

cd [file dirname [file normalize [info script]]]
source settings.tcl
source block_design.tcl
source archive.tcl

# Returns the Verilog files that Vitis HLS makes of the kernels; none on the RTL route.
proc compile_kernels {} {
    set verilog {}
    if {![llength $::kernels]} {
        return $verilog
    }
    if {[auto_execok vitis_hls] eq ""} {
        error "This project was written with --flow hls, and vitis_hls is not on the PATH."
    }
    cd hls
    foreach script $::kernels {
        set failed [catch {exec {*}[auto_execok vitis_hls] -f $script >@stdout 2>@stderr}]
        if {$failed} {
            cd ..
            error "Vitis HLS failed on hls/$script."
        }
    }
    cd ..
    return [glob hls/*/*/syn/verilog/*.{v,vh,dat}]
}

proc create_overlay_project {} {
    set files [compile_kernels]
    foreach name $::sources {
        lappend files rtl/$name
    }
    create_project -force semlink project -part $::part
    add_files -norecurse $files
    update_compile_order -fileset sources_1
    create_block_design system

    # One synthesis run for everything, so that the top sees its SystemVerilog children.
    set design [get_files system.bd]
    set_property synth_checkpoint_mode None $design
    generate_target all $design
    add_files -norecurse [make_wrapper -files $design -top]
    set_property top system_wrapper [current_fileset]
    update_compile_order -fileset sources_1
}

proc implement {} {
    set run [get_runs impl_1]
    set_property strategy Performance_ExplorePostRoutePhysOpt $run
    launch_runs impl_1 -to_step write_bitstream -jobs 4
    wait_on_run impl_1
    if {[get_property PROGRESS $run] ne "100%"} {
        error "Vivado's implementation stopped: [get_property STATUS $run]."
    }
    open_run impl_1
    report_utilization -file utilisation.rpt
    report_timing_summary -file timing.rpt
    report_power -file power.rpt
}

proc worst_slack_ns {kind} {
    return [get_property SLACK [get_timing_paths -$kind -max_paths 1 -nworst 1]]
}

# The first number in the row of a report's table that begins with `label`.
proc reported {report label} {
    if {![regexp "\\|\\s*$label\\*?\\s*\\|\\s*(\[0-9.\]+)" [read_bytes $report] -> number]} {
        error "Vivado's $report has no row '$label'."
    }
    return $number
}

proc figures {} {
    return [dict create \
        lut [reported utilisation.rpt "Slice LUTs"] \
        ff [reported utilisation.rpt "Slice Registers"] \
        dsp [reported utilisation.rpt "DSPs"] \
        bram36 [reported utilisation.rpt "Block RAM Tile"] \
        setup_slack_ns [worst_slack_ns setup] \
        hold_slack_ns [worst_slack_ns hold] \
        power_w [reported power.rpt {Total On-Chip Power \(W\)}]]
}

proc check_timing_is_met {figures} {
    set slack_ns [dict get $figures setup_slack_ns]
    if {$slack_ns < 0} {
        set period_ns [expr {1000.0 / $::clock_mhz - $slack_ns}]
        set passing_mhz [expr {$::pll_mhz / ceil($period_ns * $::pll_mhz / 1000.0)}]
        error [format "The design misses %g MHz by %g ns, so no archive was made. It would meet\
            %.2f MHz: build it with `--clock-mhz %.2f`." \
            $::clock_mhz [expr {-$slack_ns}] $passing_mhz $passing_mhz]
    }
    if {[dict get $figures hold_slack_ns] < 0} {
        error "The design misses a hold time, so no archive was made. See timing.rpt."
    }
}

proc pack_archive {figures} {
    set fields [list "\"vivado\": \"[version -short]\""]
    set table ""
    dict for {name value} $figures {
        lappend fields "\"$name\": [expr {$value + 0}]"
        append table [format "%-16s %s\n" $name $value]
    }
    lassign $::members manifest bitstream handoff
    set report "\"report\": {[join $fields {, }]}"
    write_zip $::archive [dict create \
        $manifest [string map [list {"report": {}} $report] [read_bytes $manifest]] \
        $bitstream [read_bytes project/semlink.runs/impl_1/system_wrapper.bit] \
        $handoff [read_bytes project/semlink.gen/sources_1/bd/system/hw_handoff/system.hwh] \
        report.txt $table \
        utilisation.rpt [read_bytes utilisation.rpt] \
        timing.rpt [read_bytes timing.rpt] \
        power.rpt [read_bytes power.rpt]]
    puts "$table\nWrote $::archive"
}

file delete $archive failure.txt
if {[catch {
    create_overlay_project
    implement
    set measured [figures]
    check_timing_is_met $measured
    pack_archive $measured
} cause]} {
    puts stderr $cause
    write_bytes failure.txt [encoding convertto utf-8 $cause]
    exit 1
}
