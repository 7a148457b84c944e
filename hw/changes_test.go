package hw

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"github.com/outvane/outvane/topics"
)

// These tests change a machine while it is read.

func sourcesOf(r topics.Readings) string {
	var names []string
	for _, s := range r.Sources {
		names = append(names, s.Name)
	}
	return strings.Join(names, " ")
}

func oddRig(t *testing.T, name string, changes ...func(*rig, *host)) *rig {
	return newRig(t, "plain", append(changes, func(r *rig, _ *host) { r.unpack("odd/" + name) })...)
}

func TestHealthOfSources(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		step := setThrottled
		r := withCollector(t, eachSample, func(s *snapshot) error { return step(s) })
		got := r.after(0)
		all := *got.SourcesUp
		equal(t, "while all is well", got.Sources, nil)
		check := func(what string, up int64, want ...topics.Source) {
			t.Helper()
			got := r.after(time.Second)
			equal(t, what, got.Sources, want)
			equal(t, what, *got.SourcesUp, up)
			synctest.Wait()
		}

		step = func(*snapshot) error { return errors.New("bus\nerror" + strings.Repeat(" ", 300) + "!") }
		for range 2 {
			check("failing", all-1, topics.Source{Name: "odd", Error: "bus error"})
		}
		step = setThrottled
		check("recovered", all, topics.Source{Name: "odd", Up: true})
		check("afterwards", all)

		stuck := &trap{release: make(chan struct{})}
		step = func(*snapshot) error { stuck.catch(); return nil }
		for range 2 {
			check("hung", all-1, topics.Source{Name: "odd", Error: "no answer within 1m0s"})
		}
		close(stuck.release)
	})
}

func TestAChipKeepsItsNameWhenItsTwinGoes(t *testing.T) {
	r := oddRig(t, "two-nvme-boot1")
	r.after(0)
	r.remove("sys/class/hwmon/hwmon1")
	equal(t, "sensors", sensorsOf(r.after(time.Minute)), []string{"nvme@0000:02:00.0/Composite"})
}

func TestBeliefOutlastsANewSearch(t *testing.T) {
	r := oddRig(t, "nuvoton-hot")
	r.second()
	r.write("sys/class/hwmon/hwmon3/name", "late")
	r.write("sys/class/hwmon/hwmon3/temp1_input", "30000")
	for _, wait := range []time.Duration{time.Minute, time.Hour} {
		equal(t, "sensors", sensorsOf(r.after(wait)), []string{"coretemp", "late", "nct6779/AUXTIN0"})
	}
}

func TestARadioThatIsDownIsNoFailure(t *testing.T) {
	r := newRig(t, "plain", func(r *rig, h *host) {
		for dir, name := range map[string]string{"hwmon0": "iwlwifi_1", "hwmon1": "ath10k_hwmon", "hwmon2": "lm75"} {
			r.write("sys/class/hwmon/"+dir+"/name", name)
			r.write("sys/class/hwmon/"+dir+"/temp1_input", "")
		}
		h.files.open = func(path string, flags int, mode uint32) (int, error) {
			switch {
			case strings.HasSuffix(path, "hwmon1/temp1_input"):
				return 0, unix.ENETDOWN
			case strings.HasSuffix(path, "_input"):
				return 0, unix.EIO
			}
			return unix.Open(path, flags, mode)
		}
	})
	equal(t, "failing", sourcesOf(r.after(0)), "sensor lm75")
}

func TestAMountThatGoesBetweenTwoSearches(t *testing.T) {
	var gone bool
	r := oddRig(t, "erofs-root", func(r *rig, h *host) {
		h.Mounts = []string{"/data"}
		h.statfs = func(path string, st *unix.Statfs_t) error {
			if gone {
				path, st.Type = r.dir, unix.EROFS_SUPER_MAGIC_V1&0xffffff
			}
			return r.statfs(path, st)
		}
	})
	equal(t, "mounts", mountsOf(r.after(0)), []string{"/data"})
	gone = true
	r.edit("proc/self/mountinfo", " /data ", " /elsewhere ")
	equal(t, "a second later", mountsOf(r.after(time.Second)), nil)
	got := r.after(10 * time.Second)
	equal(t, "after the next search", mountsOf(got), nil)
	equal(t, "listed", got.ListedMounts, []topics.ListedMount{{Mount: "/data"}})
}

func TestStorageStaysPut(t *testing.T) {
	r := newRig(t, "plain")
	check := func(what, sizes, want string) {
		t.Helper()
		r.write("statfs", sizes)
		r.after(10 * time.Second)
		equal(t, what, r.StorageMount(), want)
	}
	const root, data = "20 1 8:2 / / rw - ext4 /dev/sda2 rw\n", "21 20 8:3 / /data rw - ext4 /dev/sda3 rw\n"
	check("alone", "/ 100 1 99 0 0", "/")
	r.write("proc/self/mountinfo", root+data)
	check("beside one of about its size", "/ 100 1 99 0 0\n/data 105 1 99 0 0", "/")
	check("beside a larger one", "/ 100 1 99 0 0\n/data 200 1 99 0 0", "/data")
	check("while that gives no answer", "/ 100 1 99 0 0", "/data")
	r.edit("proc/self/mountinfo", "sda3 rw", "sda3 ro")
	check("after errors", "/ 100 1 99 0 0\n/data 200 1 99 0 0", "/data")
	r.write("proc/self/mountinfo", root)
	check("once it is unmounted", "/ 100 1 99 0 0", "/")
}

func TestDataOnAnOverlayIsNotListedTwice(t *testing.T) {
	r := newRig(t, "plain", func(r *rig, h *host) {
		r.write("var/lib/x", "")
		r.write("proc/self/mountinfo", "20 1 8:2 / / rw - ext4 /dev/sda2 rw\n21 20 0:30 / "+r.path("var")+" rw - overlay overlay rw,lowerdir=/var,upperdir=/upper\n")
		r.write("statfs", "/ 100 1 99 0 0\n/var/lib 100 1 99 0 0")
		h.ExtraMounts = []string{r.path("var/lib")}
	})
	equal(t, "mounts", mountsOf(r.after(0)), []string{"/"})
}

func TestTheInterfaceThatCarriesTheLink(t *testing.T) {
	r := newRig(t, "x86", func(_ *rig, h *host) {
		h.interfaces = func() ([]netInterface, error) {
			return []netInterface{{"eth0", prefixes("192.0.2.7/24")}, {"wg0", prefixes("2001:db8::9/64")}}, nil
		}
	})
	check := func(got topics.Readings, name string, eth0, wg0 *bool) {
		t.Helper()
		equal(t, "interface", r.inventory().LinkInterface, name)
		equal(t, "eth0 and wg0", []*bool{got.Networks[0].Link, got.Networks[1].Link}, []*bool{eth0, wg0})
	}
	check(r.second(), "eth0", new(true), nil)
	r.SetLinkAddress("2001:db8::9")
	check(r.after(time.Second), "wg0", new(false), new(true))
	r.SetLinkAddress("")
	r.remove("proc/net/route")
	check(r.after(time.Minute), "", new(false), new(false))
}
