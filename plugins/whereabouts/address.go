package whereabouts

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"net/netip"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// addressAt turns a key into an address.
func addressAt(prefix netip.Prefix, key string) (netip.Addr, error) {
	// Whereabouts parses keys as int64, and drops at its next write those that it cannot.
	offset, err := strconv.ParseUint(key, 10, 63)
	if padded := len(key) > 1 && key[0] == '0'; err != nil || padded {
		return netip.Addr{}, errors.New("its key is not a plain offset below 2^63")
	}
	raw := prefix.Addr().As16()
	low, carry := bits.Add64(binary.BigEndian.Uint64(raw[8:]), offset, 0)
	binary.BigEndian.PutUint64(raw[8:], low)
	binary.BigEndian.PutUint64(raw[:8], binary.BigEndian.Uint64(raw[:8])+carry)
	ip := netip.AddrFrom16(raw)
	if prefix.Addr().Is4() {
		ip = ip.Unmap()
	}
	if !prefix.Contains(ip) {
		return netip.Addr{}, errors.New("its key is outside the range")
	}
	return ip, nil
}

// keyOf is the key that Whereabouts writes for an address of the range. It keeps
// only the low 64 bits, so in a range wider than /64 several addresses share one.
func keyOf(prefix netip.Prefix, ip netip.Addr) string {
	base, raw := prefix.Addr().As16(), ip.As16()
	return strconv.FormatUint(binary.BigEndian.Uint64(raw[8:])-binary.BigEndian.Uint64(base[8:]), 10)
}

// rangeName is the end of a pool's name.
func rangeName(cidr string) string { return strings.NewReplacer(":", "-", "/", "-").Replace(cidr) }

func reservationName(network string, ip netip.Addr) string {
	name := ip.String()
	if strings.HasSuffix(name, ":") {
		name += "0"
	}
	name = strings.ReplaceAll(name, ":", "-")
	if network == "" {
		return name
	}
	return network + "-" + name
}

// meanings returns every address that a reservation's name could stand for.
// Names cannot be parsed backwards: "a-b-fd00--5" is a:b:fd00::5, and fd00::5 of network "a-b".
func meanings(name string) []netip.Addr {
	var ips []netip.Addr
	for more := true; more; _, name, more = strings.Cut(name, "-") {
		if ip, err := netip.ParseAddr(strings.ReplaceAll(name, "-", ":")); err == nil {
			ips = append(ips, ip)
		}
	}
	return ips
}

// podName is a parsed podref.
type podName struct{ namespace, name string }

func parsePodRef(ref string) (podName, error) {
	namespace, name, _ := strings.Cut(ref, "/")
	switch {
	case ref == "":
		return podName{}, errors.New("it names no pod, like the entries of Whereabouts releases before v0.4.1")
	case len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0:
		return podName{}, errors.New("its podref does not have the form namespace/name")
	}
	return podName{namespace, name}, nil
}
