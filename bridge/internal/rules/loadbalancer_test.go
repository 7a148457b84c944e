package rules

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/outvane/outvane/internal/kinds"
)

func addresses(entries string) string {
	return ` {"status":{"loadBalancer":{"ingress":[` + entries + `]}}}`
}

func TestService(t *testing.T) {
	const balancer = "spec: {type: LoadBalancer}\n"
	examples := []example{{
		name: "of another type", object: "spec: {type: ClusterIP}", reports: []string{"a" + addresses(`{"ip":"192.0.2.1"}`)},
		warnings: []string{"NotLoadBalancer: "},
	}, {
		name: "named, defaulted, sorted and fresh", object: balancer,
		reports: []string{
			"192.0.2.9" + addresses(`{"ip":"::ffff:192.0.2.9"}`),
			"a " + manual("Service and Ingress")[0],
			"b" + addresses(`{"ip":"2001:DB8:0::1","ipMode":"Proxy"},{"hostname":"API.Example.com.","ipMode":"VIP"}`),
			"c!" + addresses(`{"ip":"192.0.2.3"}`),
		},
		want: `loadBalancer: {ingress: [{hostname: a, ip: 192.0.2.7, ipMode: Proxy, ports: [{port: 443, protocol: TCP}]}, {hostname: api.example.com},
			{hostname: b, ip: "2001:db8::1", ipMode: Proxy}, {ip: 192.0.2.9, ipMode: Proxy}]}`,
	}, {
		name: "merged", object: balancer + `metadata: {annotations: {outvane.dev/device-hostnames: " false "}}`,
		reports: []string{
			"a" + addresses(`{"ip":"192.0.2.1","ports":[{"port":443},{"port":53,"protocol":"udp"}]}`),
			"b" + addresses(`{"ip":"192.0.2.1","ipMode":"Proxy","ports":[{"port":443,"protocol":"TCP"}]}`),
		},
		want: `loadBalancer: {ingress: [{ip: 192.0.2.1, ipMode: Proxy, ports: [{port: 53, protocol: UDP}, {port: 443, protocol: TCP}]}]}`,
	}, {
		name: "a list of which there is no record is all ours", written: builtin("Service").AssumedEntries, reports: []string{"a" + addresses(`{"ip":"192.0.2.1"}`)},
		object: balancer + `status: {loadBalancer: {ingress: [{hostname: a, ip: 192.0.2.1, ipMode: VIP}, {ip: 192.0.2.2, ipMode: VIP}]}}`,
		want:   `loadBalancer: {ingress: [{hostname: a, ip: 192.0.2.1, ipMode: Proxy}]}`,
	}, {
		name: "a misspelt annotation", object: balancer + `metadata: {annotations: {outvane.dev/device-hostnames: "nope"}}`,
		warnings: []string{`InvalidAnnotation: Ignored the annotation outvane.dev/device-hostnames: found "nope"`},
	}}
	for entry, field := range map[string]string{
		`{}`:                                    "[0].ip",
		`{"ip":"192.0.2.256"}`:                  "[0].ip",
		`{"ip":"fe80::1%eth0"}`:                 "[0].ip",
		`{"ip":7}`:                              ".ip",
		`{"hostname":"192.0.02.1"}`:             "[0].hostname",
		`{"hostname":"under_score"}`:            "[0].hostname",
		`{"ip":"192.0.2.2","ipMode":"Direct"}`:  "[0].ipMode",
		`{"hostname":"h","ports":[{"port":0}]}`: "[0].ports[0].port",
		`{"hostname":"h","ports":[{"port":1,"protocol":"QUIC"}]}`: "[0].ports[0].protocol",
	} {
		examples = append(examples, example{
			name: entry, object: balancer, reports: []string{"a" + addresses(`{"hostname":"h"}`), "b" + addresses(entry)},
			want: `loadBalancer: {ingress: [{hostname: h}]}`, warnings: unreadable(kinds.AddressesField + field + ": found"),
		})
	}
	runExamples(t, builtin("Service"), examples)
}

func TestIngress(t *testing.T) {
	runExamples(t, builtin("Ingress"), []example{{
		name: "has no ipMode", reports: []string{"a" + addresses(`{"ip":"192.0.2.1","ipMode":"VIP"},{"ip":"192.0.2.1"}`)},
		want: `loadBalancer: {ingress: [{hostname: a, ip: 192.0.2.1}]}`,
	}, {
		name: "all stale", object: `status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}`, written: []string{"ingress//192.0.2.1"}, reports: []string{"a! {}"},
		want: `loadBalancer: {}`,
	}})
}

func TestAnAddressIsProxyUnlessItsOwnerAllowsVIP(t *testing.T) {
	l := create(t, subjectNamed("service"))
	in := input("a" + addresses(`{"ip":"192.0.2.1","ipMode":"VIP"},{"ip":"192.0.2.2"},{"ip":"192.0.2.3","ipMode":"Proxy"}`))
	modes := func() (modes []string) {
		l.apply(in)
		for _, entry := range get[[]any](l.stored, "status", "loadBalancer", "ingress") {
			modes = append(modes, stringField(entry, "ipMode"))
		}
		return modes
	}
	equal(t, "by default", []string{"Proxy", "Proxy", "Proxy"}, modes())
	l.stored.SetAnnotations(map[string]string{"outvane.dev/allow-vip": "true"})
	equal(t, "allowed", []string{"VIP", "VIP", "Proxy"}, modes())
	l.stored.SetAnnotations(nil)
	in.CutOff = true
	equal(t, "no longer allowed, while the broker is out of reach", []string{"Proxy", "Proxy", "Proxy"}, modes())
}

func TestOthersAddressesStay(t *testing.T) {
	for name, mode := range map[string]string{"service": ", ipMode: VIP", "ingress": ""} {
		t.Run(name, func(t *testing.T) {
			l := create(t, subjectNamed(name))
			theirs := get[[]any](newObject(`list: [{hostname: z.example.com, ip: 192.0.2.9`+mode+`}, {hostname: lb.example.com}]`), "list")
			l.write(func(object *unstructured.Unstructured) { set(object, theirs, "status", "loadBalancer", "ingress") })
			stored := func() []any { return get[[]any](l.stored, "status", "loadBalancer", "ingress") }

			l.apply(input("a" + addresses(`{"ip":"192.0.2.1"},{"hostname":"z.example.com","ip":"192.0.2.9","ports":[{"port":1}]}`)))
			equal(t, "entries", 3, len(stored()))
			equal(t, "beside ours", theirs, stored()[:2])
			l.apply(input("a! {}"))
			equal(t, "once ours is stale", theirs, stored())
			l.apply(input("a" + addresses(`{"hostname":"lb.example.com"},{"ip":"192.0.2.1"}`)))
			l.clear()
			equal(t, "after clearing", theirs, stored())
		})
	}
}
