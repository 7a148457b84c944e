package hw

import (
	"net/netip"
	"slices"
)

// SetLinkAddress says which of the device's addresses its connection to the broker has, so that
// the interface can be named. Without one, it is that of the default route. It never waits for a Read.
func (r *Reader) SetLinkAddress(ip string) { r.linkAddress.Store(&ip) }

// markLinkInterface marks the network interface that the connection to the broker uses.
// One that it used earlier is marked false, so that its series falls to 0.
func (r *Reader) markLinkInterface(s *snapshot) {
	name := ""
	if ip := r.linkAddress.Load(); ip != nil {
		name = interfaceWith(s.interfaces, *ip)
	}
	if name == "" {
		name = interfaceWith(s.interfaces, s.defaultRouteIP)
	}
	s.inventory.LinkInterface = name
	for i := range s.Networks {
		n := &s.Networks[i]
		if n.Name == name && !slices.Contains(r.linkInterfaces, name) {
			r.linkInterfaces = append(r.linkInterfaces[max(0, len(r.linkInterfaces)-maxLinkInterfaces):], name)
		}
		if slices.Contains(r.linkInterfaces, n.Name) {
			n.Link = new(n.Name == name)
		}
	}
}

// maxLinkInterfaces bounds the list on a device whose interface has a new name for each connection.
const maxLinkInterfaces = 8

func interfaceWith(interfaces []netInterface, ip string) string {
	if ip == "" {
		return ""
	}
	address, _ := netip.ParseAddr(ip)
	for _, in := range interfaces {
		if slices.ContainsFunc(in.addresses, func(p netip.Prefix) bool { return p.Addr() == address }) {
			return clean(in.name)
		}
	}
	return ""
}
