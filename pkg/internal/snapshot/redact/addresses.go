package redact

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// addresses moves each network as a whole, because rules go by ranges and by offsets within them.
// So it changes only the bits above the widest range that it has seen there.
type addresses struct {
	// networks are by first octet, or by first group for IPv6.
	networks map[string]*network
	// starts holds the first two octets of every IPv4 address, by which one is known within a name.
	starts map[[2]string]bool
	taken  map[string]bool
}

type network struct {
	// fixedBits are those that every range there has in common with its addresses.
	fixedBits int
	first     string
	mask      [4]uint16
}

func newAddresses() *addresses {
	return &addresses{networks: map[string]*network{}, starts: map[[2]string]bool{}, taken: map[string]bool{}}
}

var (
	dotted = regexp.MustCompile(`\b\d{1,3}(?:\.\d{1,3}){3}\b(?:/\d+)?`)
	colons = regexp.MustCompile(`\b[0-9a-fA-F]{4}(?::[0-9a-fA-F]{0,4}){2,7}(?:/\d+)?`)
	// Objects that are named after an address have dashes in its place.
	ipv4Start = regexp.MustCompile(`^(\d{1,3})([.-])(\d{1,3})[.-](\d{1,3})[.-]\d{1,3}\b`)
	ipv6Start = regexp.MustCompile(`^([0-9a-fA-F]{4})([:-])(?:[0-9a-fA-F]{1,4}\b|[:-])+`)
)

func (a *addresses) learn(text string) {
	for _, found := range append(dotted.FindAllString(text, -1), colons.FindAllString(text, -1)...) {
		address, length, _ := strings.Cut(found, "/")
		ip, err := netip.ParseAddr(address)
		if err != nil || !ip.IsGlobalUnicast() {
			continue
		}
		parts, most := strings.FieldsFunc(strings.ToLower(address), func(r rune) bool { return r == '.' || r == ':' }), 48
		if ip.Is4() {
			a.starts[[2]string{parts[0], parts[1]}], most = true, 24
		}
		if a.networks[parts[0]] == nil {
			a.networks[parts[0]] = &network{fixedBits: most, mask: [4]uint16{0, rand.N[uint16](1<<16 - 1), rand.N[uint16](1<<16 - 1)}}
		}
		if bits, err := strconv.Atoi(length); err == nil {
			a.networks[parts[0]].fixedBits = min(a.networks[parts[0]].fixedBits, bits)
		}
	}
}

// replace moves the addresses in a text, and passes what lies between them through rest.
func (a *addresses) replace(text string, rest func(string) string) string {
	var out strings.Builder
	done := 0
	for _, at := range word.FindAllStringIndex(text, -1) {
		if at[0] < done {
			continue
		}
		if original, moved := a.atStart(text[at[0]:], text[at[0]:at[1]]); original != "" {
			out.WriteString(rest(text[done:at[0]]) + moved)
			done = at[0] + len(original)
		}
	}
	return out.String() + rest(text[done:])
}

// atStart returns the address that a text starts with, and its replacement.
func (a *addresses) atStart(text, first string) (original, moved string) {
	n := a.networks[strings.ToLower(first)]
	if n == nil {
		if local := linkLocal.FindString(text); local != "" {
			return local, local
		}
		return "", ""
	}
	if m := ipv4Start.FindStringSubmatch(text); m != nil && a.starts[[2]string{m[1], m[3]}] {
		return m[0], a.move(n, m[0], m[2], 8)
	}
	if m := ipv6Start.FindStringSubmatch(text); m != nil {
		return m[0], a.move(n, m[0], m[2], 16)
	}
	return "", ""
}

var linkLocal = regexp.MustCompile(`^fe80::[0-9a-f:]*`)

// move takes the width of an address's groups. A group of zeros stays one, so that IPv6 is still shortened in the same place.
func (a *addresses) move(n *network, address, separator string, width int) string {
	groups, base := strings.Split(address, separator), 10
	if width == 16 {
		base = 16
	}
	groups[0] = a.firstGroup(n, width)
	for i := 1; i < len(groups) && i*width < n.fixedBits; i++ {
		value, err := strconv.ParseUint(groups[i], base, width)
		if err != nil {
			break
		}
		free := max(0, (i+1)*width-n.fixedBits)
		mask := uint64(n.mask[i]) & (1<<width - 1) >> free << free
		if width == 8 || free == 0 && value != 0 && value != mask {
			groups[i] = strconv.FormatUint(value^mask, base)
		}
	}
	return strings.Join(groups, separator)
}

// firstGroup chooses one that no original address has.
func (a *addresses) firstGroup(n *network, width int) string {
	for tries := 0; n.first == ""; tries++ {
		candidate := fmt.Sprintf("fd%02x", rand.N(256))
		if width == 8 {
			candidate = strconv.Itoa(1 + rand.N(223))
		}
		// A cluster with public addresses in nearly every network leaves none unused.
		unused := a.networks[candidate] == nil || tries > 10_000
		if unused && !a.taken[candidate] && candidate != "127" && candidate != "169" || tries > 20_000 {
			n.first, a.taken[candidate] = candidate, true
		}
	}
	return n.first
}
