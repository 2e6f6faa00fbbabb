# Asks a link who has some IPs. It needs busybox, or ip with arping (IPv4) or ping (IPv6).
# Arguments: the interface, or "" for the default route's; a VLAN, or 0; the IPs, all of one family.
# The termination message gets "answered N" or "silent N" for the Nth IP, and "done" last.
# Silence is reported only if the tool has shown that the question went out.
# Kubernetes would turn two dollar signs in a row into one, so there are none.
link=$1 vlan=$2
shift 2
set -f

report() { echo "$*" >>/dev/termination-log; }
fail() { report "$*"; exit 0; }
tool() { if command -v "$1" >/dev/null 2>&1; then "$@"; else busybox "$@"; fi; }

find_link() {
  if [ -z "$link" ]; then
    while read -r name destination _ _ _ _ _ mask _; do
      [ "$destination$mask" != 0000000000000000 ] || link=${link:-$name}
    done </proc/net/route
    [ -n "$link" ] || fail missing
  fi
  [ -e "/sys/class/net/$link" ] || fail missing
  if [ "$vlan" != 0 ]; then
    tagged=
    [ ! -r /proc/net/vlan/config ] || while read -r name _ id _ parent; do
      [ "$id $parent" != "$vlan $link" ] || tagged=$name
    done </proc/net/vlan/config
    [ -n "$tagged" ] || fail "error the node has no interface in that VLAN"
    link=$tagged
  fi
}

check_link() {
  read -r carrier <"/sys/class/net/$link/carrier"
  [ "$carrier" = 1 ] || fail "error the link is down"
}

# unasked reports a tool's complaint on one line, and once, because the message has little room.
unasked() { [ "$1" != 0 ] || report error $(printf '%.200s' "$2"); }

# The probe has no sender address, so the node needs none on the link, and no neighbour's cache changes.
ask_arp() {
  output=$(tool arping -D -c 3 -w 4 -I "$link" "$2" 2>&1)
  case $output in
  *"eply from"*) report answered "$1" ;;
  *"Sent "[1-9]*"Received 0 "*) report silent "$1" ;;
  *) unasked "$1" "$output" ;;
  esac
}

# Neither busybox nor iproute2 sends a solicitation, but the kernel does for a packet that is routed to the link.
# Its neighbour table has the result, whether or not the host answers pings.
ask_ndp() {
  tool ip -6 route add "$2/128" dev "$link" metric 60917 2>/dev/null
  tool ip -6 neigh flush to "$2" dev "$link" >/dev/null 2>&1
  output=$(tool ping -6 -c 4 -w 4 -I "$link" "$2" 2>&1)
  neighbour=$(tool ip -6 neigh show to "$2" dev "$link" 2>&1)
  tool ip -6 route del "$2/128" dev "$link" metric 60917 2>/dev/null
  case $neighbour in
  *lladdr*) report answered "$1" ;;
  *FAILED* | *INCOMPLETE*) report silent "$1" ;;
  *) unasked "$1" "$neighbour $output" ;;
  esac
}

# Without a link-local address that is past its own check, the kernel sends no solicitation, and says nothing.
check_ipv6() {
  while read -r _ _ _ scope flags name; do
    [ "$scope $name" != "20 $link" ] || [ $((0x$flags & 0x48)) != 0 ] || return 0
  done </proc/net/if_inet6
  fail "error the link has no IPv6 link-local address"
}

find_link
check_link
case $1 in
*:*) check_ipv6; ask=ask_ndp ;;
*) ask=ask_arp ;;
esac

trap 'wait; exit 1' TERM
own=$(tool ip -o addr show dev "$link" 2>/dev/null)
n=0
for ip; do
  case $own in
  *" $ip/"*) report answered $n ;; # A node does not answer itself.
  *) $ask $n "$ip" & ;;
  esac
  n=$((n + 1))
  [ $((n % 50)) != 0 ] || wait
done
wait
check_link
report "done"
