# Writing a ZIP file with nothing but Vivado's own Tcl 8.5, which has no zlib.

proc read_bytes {path} {
    set channel [open $path rb]
    set data [read $channel]
    close $channel
    return $data
}

proc write_bytes {path data} {
    set channel [open $path wb]
    puts -nonewline $channel $data
    close $channel
}

proc crc32 {data} {
    for {set byte 0} {$byte < 256} {incr byte} {
        set entry $byte
        for {set bit 0} {$bit < 8} {incr bit} {
            set entry [expr {$entry >> 1 ^ ($entry & 1 ? 0xEDB88320 : 0)}]
        }
        lappend table $entry
    }
    set crc 0xFFFFFFFF
    binary scan $data cu* bytes
    foreach byte $bytes {
        set crc [expr {$crc >> 8 ^ [lindex $table [expr {($crc ^ $byte) & 255}]]}]
    }
    return [expr {$crc ^ 0xFFFFFFFF}]
}

# `members` maps names to their bytes, which are stored uncompressed and dated 1980-01-01.
proc write_zip {path members} {
    set body ""
    set directory ""
    dict for {name data} $members {
        set size [string length $data]
        set header [binary format sssssiiiss \
            20 0 0 0 33 [crc32 $data] $size $size [string length $name] 0]
        append directory [binary format isa*sssiia* \
            0x02014B50 20 $header 0 0 0 0 [string length $body] $name]
        append body [binary format ia*a*a* 0x04034B50 $header $name $data]
    }
    set count [dict size $members]
    write_bytes $path.partial [binary format a*a*issssiis $body $directory \
        0x06054B50 0 0 $count $count [string length $directory] [string length $body] 0]
    file rename -force $path.partial $path
}
