package machine

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// legacyFamily is the IPv4 or IPv6 side of iptables-legacy, as linux/netfilter_ipv4/ip_tables.h and its IPv6 twin define it.
type legacyFamily struct {
	tablesFile    string
	domain, level int
	// offsetsAt is where an entry says at which offsets its target and the next entry are.
	offsetsAt int
}

var legacyFamilies = []legacyFamily{
	{tablesFile: "ip_tables_names", domain: unix.AF_INET, level: unix.SOL_IP, offsetsAt: 88},
	{tablesFile: "ip6_tables_names", domain: unix.AF_INET6, level: unix.SOL_IPV6, offsetsAt: 140},
}

// The two socket options, and the layout of their replies. Each starts with the table's name.
const (
	getInfo, infoBytes, infoSizeAt       = 64, 84, 80
	getEntries, entriesAt, entriesSizeAt = 65, 40, 32
)

func (f legacyFamily) hasRedirect() (bool, error) {
	// To ask for a table that is not there would create it.
	tables, _ := os.ReadFile("/proc/thread-self/net/" + f.tablesFile)
	if !slices.Contains(strings.Fields(string(tables)), "nat") {
		return false, nil
	}
	socket, err := unix.Socket(f.domain, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.IPPROTO_RAW)
	if err != nil {
		return false, err
	}
	defer func() { _ = unix.Close(socket) }()

	info := make([]byte, infoBytes)
	if err := f.askNAT(socket, getInfo, info); err != nil {
		return false, err
	}
	size := binary.NativeEndian.Uint32(info[infoSizeAt:])
	reply := make([]byte, entriesAt+size)
	binary.NativeEndian.PutUint32(reply[entriesSizeAt:], size)
	if err := f.askNAT(socket, getEntries, reply); err != nil {
		return false, err
	}
	for entries := reply[entriesAt:]; len(entries) > f.offsetsAt+4; {
		target, next := int(binary.NativeEndian.Uint16(entries[f.offsetsAt:])), int(binary.NativeEndian.Uint16(entries[f.offsetsAt+2:]))
		if target+2 >= next || next > len(entries) {
			return false, errors.New("the kernel's nat table has an unexpected layout")
		}
		// A target is its size in two bytes, and then its name.
		if unix.ByteSliceToString(entries[target+2:next]) == redirectTarget {
			return true, nil
		}
		entries = entries[next:]
	}
	return false, nil
}

func (f legacyFamily) askNAT(socket, option int, buffer []byte) error {
	copy(buffer, "nat")
	length := uint32(len(buffer))
	_, _, failure := unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(socket), uintptr(f.level), uintptr(option),
		uintptr(unsafe.Pointer(&buffer[0])), uintptr(unsafe.Pointer(&length)), 0)
	if failure != 0 {
		return fmt.Errorf("cannot read the nat table: %s", failure.Error())
	}
	return nil
}
