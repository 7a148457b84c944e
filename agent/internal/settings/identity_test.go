package settings

import (
	"strings"
	"testing"

	"github.com/outvane/outvane/internal/input"
)

var hostnames = map[string]string{
	"RaspberryPi": "raspberrypi", "jetson_01": "jetson-01", "Till 7.Shop.example.": "till-7.shop.example",
	"-a_.-_b..c-": "a.b.c", "café": "caf", "___": "", strings.Repeat("a", 62) + "_b": strings.Repeat("a", 62),
}

func TestHostnameIsMadeValid(t *testing.T) {
	for hostname, want := range hostnames {
		if got := validName(hostname); got != want {
			t.Errorf("validName(%q) = %q, want %q", hostname, got, want)
		}
	}
}

func FuzzValidName(f *testing.F) {
	for hostname := range hostnames {
		f.Add(hostname)
	}
	f.Fuzz(func(t *testing.T, hostname string) {
		if name := validName(hostname); name != "" && input.CheckName(name) != nil {
			t.Errorf("validName(%q) = %q", hostname, name)
		}
	})
}
