package hw

import (
	"cmp"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/outvane/outvane/topics"
)

// The inventory's `hostname`, `kernelVersion` and `bootId`, from `/proc/sys/kernel`; `osImage`, from `/etc/os-release`;
// and `board`, from the device tree's model, else DMI.
func init() { register[systemCollector]("system", time.Minute) }

type systemCollector struct{ last topics.Inventory }

// read opens the files itself: gopsutil's host.Info runs lsb_release,
// counts processes, and ignores HOST_PROC for the kernel and the hostname.
func (p *systemCollector) read(h *host, s *snapshot) error {
	// A file that cannot be read this once must not look like a reboot or a new name.
	p.last = topics.Inventory{
		OperatingSystem: runtime.GOOS,
		Architecture:    runtime.GOARCH,
		Hostname:        cmp.Or(h.files.text(h.procPath("sys/kernel/hostname")), p.last.Hostname),
		KernelVersion:   cmp.Or(h.files.text(h.procPath("sys/kernel/osrelease")), p.last.KernelVersion),
		BootID:          cmp.Or(h.files.text(h.procPath("sys/kernel/random/boot_id")), p.last.BootID),
		OSImage:         cmp.Or(osImage(h), p.last.OSImage),
		Board:           cmp.Or(boardModel(h), p.last.Board),
	}
	s.inventory = p.last
	return nil
}

func osImage(h *host) string {
	data, err := os.ReadFile(h.onHost(h.resolve("/etc/os-release")))
	if err != nil {
		data, _ = os.ReadFile(h.onHost(h.resolve("/usr/lib/os-release")))
	}
	return parseOSRelease(string(data))
}

var shellEscapes = strings.NewReplacer(`\"`, `"`, `\$`, `$`, "\\`", "`", `\\`, `\`)

func parseOSRelease(text string) string {
	values := map[string]string{}
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		if n := len(value); n >= 2 && value[0] == value[n-1] && (value[0] == '"' || value[0] == '\'') {
			value = value[1 : n-1]
		}
		values[key] = value
	}
	return clean(shellEscapes.Replace(cmp.Or(values["PRETTY_NAME"], values["NAME"]+" "+values["VERSION_ID"])))
}

// What makers leave in fields that they do not fill in.
var placeholders = []string{
	"to be filled by o.e.m.", "default string", "system product name", "system manufacturer", "o.e.m.", "not specified", "not applicable",
	"system serial number", "base board serial number", "type2 - board serial number", "none", "n/a", "na", "unknown", "invalid",
	"123456789", "0123456789", "1234567890",
}

// unlessPlaceholder returns "" for a placeholder, or for a field that is all zeros or all ones.
func unlessPlaceholder(value string) string {
	lower := strings.ToLower(value)
	if slices.Contains(placeholders, lower) || strings.Trim(lower, "0x.-") == "" || strings.Trim(lower, "f-") == "" {
		return ""
	}
	return value
}

func boardModel(h *host) string {
	if model := cmp.Or(h.files.text(h.sysPath("firmware/devicetree/base/model")), h.files.text(h.procPath("device-tree/model"))); model != "" {
		return model
	}
	dmi := func(name string) string { return unlessPlaceholder(h.files.text(h.sysPath("class/dmi/id/" + name))) }
	vendor, product := dmi("sys_vendor"), dmi("product_name")
	if product == "" {
		vendor, product = dmi("board_vendor"), dmi("board_name")
	}
	if product == "" || strings.HasPrefix(product, vendor) {
		return product
	}
	return clean(vendor + " " + product)
}
