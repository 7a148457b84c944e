package hw

import (
	"cmp"
	"encoding/binary"
	"net/netip"
	"os"
	"sort"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A route is a default route.
type route struct {
	device  string
	gateway netip.Addr // of an IPv6 route, only the family is known
	metric  uint64
}

// defaultRouteIP returns an address of the interface that has the best
// default route: IPv4 before IPv6, and on the gateway's subnet if there is one.
func defaultRouteIP(h *host, interfaces []netInterface) string {
	for _, table := range []struct {
		file  string
		parse func(fields []string) (route, bool)
	}{{"net/route", parseRoute4}, {"net/ipv6_route", parseRoute6}} {
		data, _ := os.ReadFile(h.procPath(table.file)) // a kernel can lack either family
		for _, r := range defaultRoutes(string(data), table.parse) {
			if a := r.source(interfaces); a.IsValid() {
				return a.String()
			}
		}
	}
	return ""
}

func defaultRoutes(table string, parse func([]string) (route, bool)) []route {
	var routes []route
	for line := range strings.Lines(table) {
		if r, ok := parse(strings.Fields(line)); ok {
			routes = append(routes, r)
		}
	}
	sort.SliceStable(routes, func(a, b int) bool { return routes[a].metric < routes[b].metric })
	return routes
}

// The columns are device, destination, gateway, flags, two counts, metric and mask.
func parseRoute4(f []string) (route, bool) {
	if len(f) < 8 || f[1] != "00000000" || f[7] != "00000000" || !usableRoute(f[3]) {
		return route{}, false
	}
	var gateway [4]byte
	word, _ := strconv.ParseUint(f[2], 16, 32)
	binary.NativeEndian.PutUint32(gateway[:], uint32(word))
	metric, err := strconv.ParseInt(f[6], 10, 64) // some kernels print it signed
	return route{f[0], netip.AddrFrom4(gateway), uint64(uint32(metric))}, err == nil
}

// The columns are destination and its length, source and its length, gateway, metric, two counts, flags and device.
func parseRoute6(f []string) (route, bool) {
	if len(f) < 10 || f[1] != "00" || !usableRoute(f[8]) {
		return route{}, false
	}
	metric, err := strconv.ParseUint(f[5], 16, 32)
	return route{f[9], netip.IPv6Unspecified(), metric}, err == nil
}

func usableRoute(hexFlags string) bool {
	flags, err := strconv.ParseUint(hexFlags, 16, 32)
	return err == nil && flags&unix.RTF_UP != 0 && flags&unix.RTF_REJECT == 0
}

func (r route) source(interfaces []netInterface) (first netip.Addr) {
	for _, in := range interfaces {
		for _, p := range in.addresses {
			if in.name != r.device || p.Addr().Is4() != r.gateway.Is4() {
				continue
			}
			if p.Contains(r.gateway) {
				return p.Addr()
			}
			first = cmp.Or(first, p.Addr())
		}
	}
	return first
}
