package rules

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/topics"
)

var addressesPath = []string{"status", "loadBalancer", "ingress"}

// Beside a key for each of our addresses, [State.OwnedEntries] holds one of these.
const (
	// listedAddresses marks that our addresses are listed one by one. Without it the list could be empty, which is read as allAddresses.
	listedAddresses = "ingress"
	// allAddresses marks every address as ours. It is assumed for an object that the first release wrote, which kept no record.
	allAddresses = "ingress/*"
)

// loadBalancer merges the addresses that devices report for a Service or an Ingress, and lists them after other writers' addresses.
type loadBalancer struct {
	parse func(topics.ReportBody) ([]kinds.AddressEntry, error)
	// proxy forces ipMode Proxy, which keeps kube-proxy from capturing the cluster's traffic to an address that a device picks.
	proxy bool
}

func loadBalancerRule(apply func(*unstructured.Unstructured, Input) Outcome) Rule {
	return Rule{Apply: apply, Clear: clearLoadBalancer, ApplyWithoutReports: true, AssumedEntries: []string{allAddresses}}
}

func addressKey(hostname, ip string) string { return "ingress/" + hostname + "/" + ip }

func storedKey(entry any) string {
	return addressKey(stringField(entry, "hostname"), stringField(entry, "ip"))
}

// splitAddresses divides the object's entries by who wrote them.
func splitAddresses(object *unstructured.Unstructured, owned []string) (theirs, ours []any) {
	recorded := sets.New(owned...)
	for _, entry := range get[[]any](object, addressesPath...) {
		if recorded.HasAny(allAddresses, storedKey(entry)) {
			ours = append(ours, entry)
		} else {
			theirs = append(theirs, entry)
		}
	}
	return theirs, ours
}

func (lb loadBalancer) apply(object *unstructured.Unstructured, in Input, out *Outcome) {
	theirs, ours := splitAddresses(object, in.Previous.OwnedEntries)
	devices := readFresh(in, out, lb.parse)
	out.Faults = listFaults(missingReports(devices), in)
	// The bridge's own outage is no reason to take traffic from the devices.
	if !in.CutOff {
		ours = lb.reported(object, devices, out)
	}
	taken := sets.New[string]()
	for _, entry := range theirs {
		taken.Insert(storedKey(entry))
	}
	ours = slices.DeleteFunc(ours, func(entry any) bool { return taken.Has(storedKey(entry)) })
	for _, entry := range ours {
		if fields, ok := entry.(map[string]any); ok && lb.proxy && stringField(entry, "ip") != "" {
			fields["ipMode"] = kinds.IPModeProxy
		}
	}
	ours = fit(out, kinds.AddressesField, ours, maxListBytes)

	owned := sets.New(listedAddresses)
	for _, entry := range ours {
		owned.Insert(storedKey(entry))
	}
	out.OwnedEntries = sets.List(owned)
	setList(object, append(theirs, ours...), addressesPath...)
}

// reported returns the devices' entries, merged and sorted.
func (lb loadBalancer) reported(object *unstructured.Unstructured, devices []parsedDevice[[]kinds.AddressEntry], out *Outcome) (entries []any) {
	deviceHostnames := switchedOn(object, out, v1alpha1.DeviceHostnamesAnnotation, true)
	ports := map[kinds.Address][]kinds.Port{}
	for _, device := range devices {
		for _, r := range device.reports {
			for _, entry := range r.value {
				if entry.Hostname == "" && deviceHostnames && kinds.IsHostname(device.name) {
					entry.Hostname = device.name
				}
				if lb.proxy {
					entry.IPMode = "" // so that two modes of one address merge
				}
				ports[entry.Address] = append(ports[entry.Address], entry.Ports...)
			}
		}
	}
	for _, a := range slices.SortedFunc(maps.Keys(ports), compareAddresses) {
		slices.SortFunc(ports[a], comparePorts)
		entries = append(entries, asStored(kinds.AddressEntry{Address: a, Ports: slices.Compact(ports[a])}))
	}
	return entries
}

func clearLoadBalancer(object *unstructured.Unstructured, owned []string) {
	theirs, _ := splitAddresses(object, owned)
	setList(object, theirs, addressesPath...)
}

// compareAddresses sorts by hostname, with none last, and then by IP.
func compareAddresses(a, b kinds.Address) int {
	const last = "~"
	return cmp.Or(cmp.Compare(cmp.Or(a.Hostname, last), cmp.Or(b.Hostname, last)), cmp.Compare(a.IP, b.IP), cmp.Compare(a.IPMode, b.IPMode))
}

func comparePorts(a, b kinds.Port) int {
	return cmp.Or(cmp.Compare(a.Port, b.Port), cmp.Compare(a.Protocol, b.Protocol), cmp.Compare(a.Error, b.Error))
}
