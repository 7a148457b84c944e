package causes

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/topics"
)

type files map[string]string

func hostWith(t *testing.T, sets ...files) Host {
	t.Helper()
	root, all := t.TempDir(), files{}
	for _, set := range sets {
		maps.Copy(all, set)
	}
	for name, content := range all {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Host{Root: root, Sys: filepath.Join(root, "sys")}
}

const (
	aPanic   = "Panic#1 Part1\n<0>[  81.204] Kernel panic - not syncing: sysrq triggered crash\n<4>[  81.205] CPU: 0\n"
	live     = "sys/fs/pstore/dmesg-ramoops-0"
	archived = "var/lib/systemd/pstore/1700000000/001/dmesg-efi_pstore-170000000001001"
	watchdog = "sys/class/watchdog/watchdog0/"
	piReset  = "sys/firmware/devicetree/base/chosen/bootloader/rsts"
)

var withPstore = files{"sys/module/pstore/parameters/backend": "ramoops\n", "sys/fs/pstore/pmsg-ramoops-0": ""}

func TestARebootsCauseNeedsEvidence(t *testing.T) {
	const running, stopped, shutdown = "running", "stopped", "shutdown"
	for name, c := range map[string]struct {
		always, before, after files
		end                   string
		want                  string
	}{
		"a shutdown":                      {end: shutdown, want: "CleanShutdown"},
		"a reboot through the watchdog":   {after: files{watchdog + "bootstatus": "32\n"}, end: shutdown, want: "CleanShutdown"},
		"only the agent was stopped":      {always: withPstore, end: stopped, want: "Unknown: the agent had been stopped"},
		"no evidence":                     {end: running, want: "Unknown: there was no shutdown: the power may have failed"},
		"a pstore with no backend":        {always: files{"sys/module/pstore/parameters/backend": "(null)\n", "sys/fs/pstore/x": ""}, end: running, want: "Unknown"},
		"a panic":                         {after: files{live: aPanic}, end: running, want: "KernelPanic: sysrq triggered crash"},
		"a panic in systemd's archive":    {after: files{archived: aPanic}, end: running, want: "KernelPanic: sysrq triggered crash"},
		"a panic in the console's log":    {after: files{"sys/fs/pstore/console-ramoops-0": aPanic[14:]}, end: running, want: "KernelPanic: sysrq"},
		"a panic whose reason is cut":     {after: files{live: "Panic#2 Part1\n"}, end: running, want: "KernelPanic: pstore has"},
		"a panic during the shutdown":     {after: files{live: aPanic}, end: shutdown, want: "KernelPanic"},
		"a panic, and then the watchdog":  {after: files{live: aPanic, watchdog + "bootstatus": "32"}, end: running, want: "KernelPanic"},
		"an old panic":                    {always: files{live: aPanic}, end: shutdown, want: "CleanShutdown"},
		"an old panic, archived since":    {before: files{live: aPanic}, after: files{archived: aPanic}, end: running, want: "Unknown"},
		"an old panic, now as an excerpt": {before: files{live: aPanic}, after: files{pstoreExcerpts + "/done": "", pstoreExcerpts + "/dmesg-1": aPanic[14:]}, end: running, want: "Unknown"},
		"a second panic":                  {before: files{live: aPanic}, after: files{live: strings.ReplaceAll(aPanic, "81.", "97.")}, end: running, want: "KernelPanic"},
		"a panic as an excerpt":           {always: files{pstoreExcerpts + "/done": ""}, after: files{pstoreExcerpts + "/dmesg-1": aPanic}, end: running, want: "KernelPanic"},
		"an oops that it survived":        {after: files{live: "Oops#1 Part1\n"}, end: shutdown, want: "CleanShutdown"},
		"a record that is still packed":   {always: withPstore, after: files{live + ".enc.z": "\x9c"}, end: running, want: "Unknown"},
		"the watchdog":                    {after: files{watchdog + "bootstatus": "32\n", watchdog + "identity": "imx2+ watchdog\n"}, end: running, want: "Watchdog: watchdog0 (imx2+ watchdog) reset"},
		"a status that is unknown":        {after: files{watchdog + "bootstatus": "4294967295\n"}, end: running, want: "Unknown"},
		"a brown-out":                     {after: files{watchdog + "bootstatus": "16\n"}, end: running, want: "PowerLoss"},
		"heat":                            {always: withPstore, after: files{watchdog + "bootstatus": "1\n"}, end: running, want: "Unknown: there was no shutdown, and watchdog0 reports a reset for overheating"},
		"a Pi that was switched on":       {after: files{piReset: "\x00\x00\x10\x00"}, end: running, want: "PowerLoss: there was no shutdown, and the firmware"},
		"a Pi that was reset":             {after: files{piReset: "\x00\x00\x10\x20"}, end: running, want: "Unknown"},
		"all else is ruled out":           {always: withPstore, end: running, want: "PowerLoss: there was no shutdown, no panic"},
		"a watchdog that would have told": {always: withPstore, after: files{watchdog + "bootstatus": "0", watchdog + "state": "active", watchdog + "options": "0x81a0"}, end: running, want: "PowerLoss"},
		"a watchdog that never tells":     {always: withPstore, after: files{watchdog + "bootstatus": "0", watchdog + "state": "active", watchdog + "options": "0x8180"}, end: running, want: "Unknown"},
		"a watchdog that is off":          {always: withPstore, after: files{watchdog + "bootstatus": "0", watchdog + "state": "inactive"}, end: running, want: "PowerLoss"},
	} {
		first := NewReboots(hostWith(t, c.always, c.before), "a")
		note, reboot := first.Explain("", nil)
		if reboot != nil {
			t.Fatalf("a new device has rebooted: %v", reboot)
		}
		if c.end != running {
			note = first.Stopping(c.end == shutdown)
		}
		host := hostWith(t, c.always, c.after)
		note, reboot = NewReboots(host, "b").Explain("a", note)
		if got := string(reboot.Cause) + ": " + reboot.Detail; !strings.HasPrefix(got, c.want) || reboot.AgentStopped != (c.end != running) {
			t.Errorf("%s: got %+v, want %s", name, reboot, c.want)
		}
		if _, again := NewReboots(host, "b").Explain("b", note); *again != *reboot {
			t.Errorf("%s: after a restart of the agent, it is %+v", name, again)
		}
	}
}

func TestWithoutTheLastBootsNoteNothingIsClaimed(t *testing.T) {
	earlier := NewReboots(hostWith(t), "a")
	earlier.Explain("", nil)
	for _, note := range [][]byte{nil, []byte("{"), earlier.Stopping(true)} {
		host := hostWith(t, withPstore, files{live: aPanic, watchdog + "bootstatus": "32"})
		if _, reboot := NewReboots(host, "c").Explain("b", note); reboot.Cause != topics.RebootUnknown {
			t.Errorf("%s: %+v", note, reboot)
		}
	}
}

func TestAShutdownIsToldFromAStop(t *testing.T) {
	for want, trees := range map[bool][]files{
		true:  {{"run/openrc/softlevel": "shutdown"}, {"run/openrc/softlevel": "reboot"}, {"run/nologin": "System is going down. Unprivileged users…"}},
		false: {{}, {"run/openrc/softlevel": "default"}, {"run/nologin": "System is booting up."}},
	} {
		for _, tree := range trees {
			if hostWith(t, tree).ShuttingDown() != want {
				t.Errorf("%v: want %v", tree, want)
			}
		}
	}
}

func TestAnRTCVouchesForTheClockThatAgreesWithIt(t *testing.T) {
	var uptime time.Duration
	now := func() time.Time { return time.Unix(1900000000, 0).Add(uptime) }
	isSet := func(tree files) func() bool {
		return hostWith(t, tree).ClockIsSet(now, func() time.Duration { return uptime })
	}
	agrees, differs, none := isSet(files{"sys/class/rtc/rtc0/since_epoch": "1900000003\n"}), isSet(files{"sys/class/rtc/rtc0/since_epoch": "14\n"}), isSet(nil)
	uptime = time.Hour
	// With no RTC, the answer is that of this machine's NTP.
	if !agrees() || differs() != none() {
		t.Errorf("got %v, %v and %v", agrees(), differs(), none())
	}
}
