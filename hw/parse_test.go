package hw

import (
	"encoding/json"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/outvane/outvane/hw/internal/gpuwire"
	"github.com/outvane/outvane/topics"
)

func TestOSRelease(t *testing.T) {
	for text, want := range map[string]string{
		"PRETTY_NAME=\"Poky 5.0\"\n":                      "Poky 5.0",
		"\ufeffPRETTY_NAME=\"Poky 5.0\"  \r\nID=poky":     "Poky 5.0",
		"# PRETTY_NAME=old\nPRETTY_NAME='Poky 5.0'":       "Poky 5.0",
		"NAME=Poky\nVERSION_ID=\"5.0\"\nPRETTY_NAME=\"\"": "Poky 5.0",
		`PRETTY_NAME="A \"B\" \$C"`:                       `A "B" $C`,
		"":                                                "",
	} {
		equal(t, text, parseOSRelease(text), want)
	}
}

func TestJustBelowFreezingIsNotMinusZero(t *testing.T) {
	c, _ := celsius(-20)
	text, err := json.Marshal(c)
	must(t, err)
	equal(t, "JSON", string(text), "0")
}

func TestPartitionsAreLeftOut(t *testing.T) {
	var diskstats, got []string
	for name := range strings.FieldsSeq("sda sda1 sda10 sdaa nvme0n1 nvme0n1p1 nvme0n10 md1 md1p1 md12") {
		diskstats = append(diskstats, "8 0 "+name+" 1 1 1 1 1 1 1 1 1 1 1")
	}
	for name := range diskTotals([]byte(strings.Join(diskstats, "\n"))) {
		got = append(got, string(name))
	}
	equal(t, "disks", strings.Join(got, " "), "sda sdaa nvme0n1 nvme0n10 md1 md12")
}

func TestInternalInterfaces(t *testing.T) {
	for name, want := range map[string]bool{
		"lo": true, "cali12ab": true, "flannel.1": true, "br-0123456789ab": true,
		"lowpan0": false, "br-lan": false, "br0": false, "can0": false, "tun0": false, "wwan0": false,
	} {
		equal(t, name, internalInterface(name), want)
	}
}

func TestDefaultRouteIP(t *testing.T) {
	const zeros = "00000000000000000000000000000000"
	const v6 = zeros + " 00 " + zeros + " 00 " + zeros + " ffffffff 1 0 00200200 lo\n" +
		zeros + " 00 " + zeros + " 00 fe800000000000000000000000000001 00000400 1 0 00000003 eth0\n"
	const wired, mobile = "eth0 00000000 010200C0 0003 0 0 100 00000000\n", "wwan0 00000000 00000000 0001 0 0 700 00000000\n"
	r := newRig(t, "x86", func(_ *rig, h *host) {
		h.interfaces = func() ([]netInterface, error) {
			return []netInterface{
				{"eth0", prefixes("fe80::7/64", "198.51.100.7/24", "192.0.2.7/24", "2001:db8::7/64")},
				{"wwan0", prefixes("203.0.113.9/32")},
				{"usb0", prefixes("169.254.3.4/16")},
			}, nil
		}
	})
	for name, c := range map[string]struct{ v4, v6, want string }{
		"lowest metric, on the gateway's subnet": {mobile + wired, v6, "192.0.2.7"},
		"no gateway":                             {mobile, v6, "203.0.113.9"},
		"a link-local address is no use":         {"usb0 00000000 00000000 0001 0 0 0 00000000\n" + mobile, "", "203.0.113.9"},
		"half of everything is not the default":  {"wwan0 00000000 00000000 0001 0 0 0 00000080\n" + wired, "", "192.0.2.7"},
		"only IPv6":                              {"", v6, "2001:db8::7"},
		"offline":                                {"", "", ""},
	} {
		r.write("proc/net/route", c.v4)
		r.write("proc/net/ipv6_route", c.v6)
		r.after(time.Minute)
		equal(t, name, r.DefaultRouteIP(), c.want)
	}
	equal(t, "addresses", r.inventory().Addresses, []string{"192.0.2.7", "198.51.100.7", "203.0.113.9", "2001:db8::7"})
}

// FuzzKernelFiles gives the same text to every parser of a kernel file.
func FuzzKernelFiles(f *testing.F) {
	tree, err := os.ReadFile("testdata/x86.tree")
	must(f, err)
	for section := range strings.SplitSeq(string(tree), "\n-- ") {
		if name, content, _ := strings.Cut(section, " --\n"); !strings.HasPrefix(name, "sys/") {
			f.Add(content)
		}
	}
	f.Add("18446744073709551615 18446744073709551616")
	f.Add("NaN")
	f.Fuzz(func(t *testing.T, text string) {
		data := []byte(text)
		word, _ := field(data)
		var n [1]uint64
		want, err := strconv.ParseUint(string(word), 10, 64)
		if ok := parseUints(data, n[:]); ok != (err == nil) || ok && n[0] != want {
			t.Errorf("counters gives %d, %v; strconv gives %d, %v", n[0], ok, want, err)
		}
		if v, _, ok := decimal(data); ok {
			_, err := json.Marshal(round(v, 2))
			must(t, err)
		}
		if size, _ := meminfoBytes(data, "MemTotal:"); size < 0 {
			t.Errorf("memory of %d bytes", size)
		}
		if ticks, _ := parseCPUTicks(data); ticks.busy < 0 {
			t.Errorf("%v ticks", ticks.busy)
		}
		equal(t, "first mount", parseMounts(text).local()[0].point, "/")
		for _, r := range append(defaultRoutes(text, parseRoute4), defaultRoutes(text, parseRoute6)...) {
			equal(t, "valid gateway", r.gateway.IsValid(), true)
		}
		radio, _ := parseWireless(text)
		texts := []string{clean(text), parseOSRelease(text), otherCPUModel(text), busAddress(text), radio.Interface}
		if n := estimateAvailable(data); n < 0 {
			t.Errorf("%d bytes available", n)
		}
		must(t, parseStatus(strings.NewReader(text), func(string, string) {}))
		for name := range diskTotals(data) {
			texts = append(texts, clean(string(name)))
		}
		for name := range networkTotals(data) {
			texts = append(texts, clean(string(name)))
		}
		for _, s := range texts {
			if len(s) > topics.MaxTextBytes || !utf8.ValidString(s) || strings.ContainsAny(s, "\x00\n\x1b") {
				t.Errorf("unclean text %q", s)
			}
		}
	})
}

func FuzzNVMLAnswers(f *testing.F) {
	f.Add(`{"gpus":[{"uuid":"a","model":"Orin"},{"uuid":"b"}]}`, `{"gpus":[{"fault":"lost"},{"uuid":"a"},{"uuid":"a"}]}`)
	f.Fuzz(func(t *testing.T, first, second string) {
		var gpus gpuList
		for _, line := range []string{first, second} {
			var a gpuwire.Answer
			_ = json.Unmarshal([]byte(line), &a)
			gpus.update(a)
			var s snapshot
			gpus.writeTo(&s)
			s.jetson.model = "NVIDIA Orin"
			s.combineAndSort()
			equal(t, "GPUs in the inventory", len(s.inventory.GPUs), len(s.GPUs))
			for i, g := range s.GPUs {
				equal(t, "UUID", s.inventory.GPUs[i].UUID, g.UUID)
			}
		}
	})
}
