package webhooks

import (
	"fmt"
	"net/netip"
	"slices"
	"syscall"
)

var (
	// globalV6 is all that IANA has given out for unicast.
	globalV6 = netip.MustParsePrefix("2000::/3")
	// nat64 addresses lead to the IPv4 address in their last four bytes.
	nat64 = netip.MustParsePrefix("64:ff9b::/96")
	// special has the ranges that netip counts as global unicast, and that no public endpoint is in.
	special = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),        // this network
		netip.MustParsePrefix("100.64.0.0/10"),    // carrier NAT, overlay networks, some clouds' metadata
		netip.MustParsePrefix("168.63.129.16/32"), // Azure's host
		netip.MustParsePrefix("192.0.0.0/24"),     // protocol assignments
		netip.MustParsePrefix("192.0.2.0/24"),     // documentation
		netip.MustParsePrefix("192.88.99.0/24"),   // 6to4 relays
		netip.MustParsePrefix("198.18.0.0/15"),    // benchmarks
		netip.MustParsePrefix("198.51.100.0/24"),  // documentation
		netip.MustParsePrefix("203.0.113.0/24"),   // documentation
		netip.MustParsePrefix("240.0.0.0/4"),      // reserved
		netip.MustParsePrefix("2001::/23"),        // protocol assignments, with Teredo's tunnels
		netip.MustParsePrefix("2001:db8::/32"),    // documentation
		netip.MustParsePrefix("2002::/16"),        // 6to4 tunnels
		netip.MustParsePrefix("3fff::/20"),        // documentation
	}
)

// guard is the networks that may be dialled beside the public ones.
type guard []netip.Prefix

// refusedError is an address that the guard does not permit.
type refusedError struct{ addr netip.Addr }

func (e refusedError) Error() string {
	return fmt.Sprintf("%s is not a public address, and the server's --webhook-allow does not cover it", e.addr)
}

// control checks the address that a socket is about to connect to. Checking the URL would not do: a name can
// resolve to one address when it is checked, and to another when it is dialled.
func (g guard) control(_, address string, _ syscall.RawConn) error {
	to, err := netip.ParseAddrPort(address)
	if err == nil && !g.permits(to.Addr()) {
		return refusedError{to.Addr()}
	}
	return err
}

func (g guard) permits(addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("") // a prefix contains neither a mapped address nor a zoned one
	within := func(p netip.Prefix) bool { return p.Contains(addr) }
	switch {
	case slices.ContainsFunc(g, within):
		return true
	case within(nat64):
		return g.permits(netip.AddrFrom4([4]byte(addr.AsSlice()[12:])))
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && (addr.Is4() || within(globalV6)) && !slices.ContainsFunc(special, within)
}
