package hw

import (
	"net"
	"net/netip"
	"slices"
	"sort"
	"time"

	"github.com/outvane/outvane/topics"
)

type netInterface struct {
	name      string
	addresses []netip.Prefix
}

// The inventory's `addresses`, of the interfaces that are up, less those left out of `networks`. No link-local addresses.
func init() { register[addressesCollector]("addresses", 30*time.Second) }

type addressesCollector struct{}

func (addressesCollector) read(h *host, s *snapshot) error {
	interfaces, err := h.interfaces()
	if err != nil {
		return err
	}
	var all []netip.Addr
	for i := range interfaces {
		in := &interfaces[i]
		in.addresses = slices.DeleteFunc(in.addresses, func(p netip.Prefix) bool { return !p.Addr().IsGlobalUnicast() })
		for _, p := range in.addresses {
			all = append(all, p.Addr())
		}
	}
	sort.SliceStable(all, func(a, b int) bool { return all[a].Less(all[b]) })
	all = slices.Compact(all)
	for _, a := range all[:min(len(all), topics.MaxItems)] {
		s.inventory.Addresses = append(s.inventory.Addresses, a.String())
	}
	s.interfaces, s.defaultRouteIP = interfaces, defaultRouteIP(h, interfaces)
	return nil
}

// upInterfaces filters before it asks for addresses, since each Addrs call makes the kernel
// list every interface's addresses, and a node can have hundreds of interfaces.
func upInterfaces() ([]netInterface, error) {
	all, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	var up []netInterface
	for _, in := range all {
		if in.Flags&net.FlagUp == 0 || internalInterface(in.Name) {
			continue
		}
		addresses, err := in.Addrs()
		if err != nil {
			return nil, err
		}
		found := netInterface{name: in.Name}
		for _, a := range addresses {
			if p, err := netip.ParsePrefix(a.String()); err == nil {
				found.addresses = append(found.addresses, p)
			}
		}
		up = append(up, found)
	}
	return up, nil
}
