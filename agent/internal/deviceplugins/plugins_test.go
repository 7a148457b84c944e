package deviceplugins

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	api "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/deviceplugin"
)

const camera = "example.com/camera"

// agent is the store, the log and the sampler of a registry that can be restarted.
type agent struct {
	t           *testing.T
	dir         string
	forgetAfter time.Duration
	stop        func()

	mu        sync.Mutex
	stored    []byte
	writes    int
	log       strings.Builder
	resources map[string]Resource
}

func newAgent(t *testing.T) *agent {
	t.Parallel()
	return &agent{t: t, dir: deviceplugin.Dir(t), forgetAfter: time.Hour}
}

func (a *agent) locked(f func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	f()
}

func (a *agent) LoadValue(string) (value []byte) {
	a.locked(func() { value = a.stored })
	return value
}

func (a *agent) SaveValueSoon(_ string, value []byte) error {
	a.locked(func() { a.stored, a.writes = value, a.writes+1 })
	return nil
}

func (a *agent) Write(line []byte) (int, error) {
	a.locked(func() { a.log.Write(line) })
	return len(line), nil
}

func (a *agent) start() {
	ctx, cancel := context.WithCancel(a.t.Context())
	changed := func(resources map[string]Resource) { a.locked(func() { a.resources = resources }) }
	r := &registry{Options: Options{a.dir, a, changed, zerolog.New(a)}, checkPeriod: 20 * time.Millisecond, forgetAfter: a.forgetAfter}
	var running sync.WaitGroup
	running.Go(func() { r.serve(ctx) })
	a.stop = func() { cancel(); running.Wait() }
	a.t.Cleanup(a.stop)
}

func (a *agent) await(want string) {
	a.t.Helper()
	sandbox.Eventually(a.t, want, func() (err error) {
		a.locked(func() {
			if got := fmt.Sprint(a.resources) + a.log.String(); !strings.Contains(got, want) {
				err = errors.New(got)
			}
		})
		return err
	})
}

func TestCapacityCountsAllAndHealthNeedsALivePlugin(t *testing.T) {
	a := newAgent(t)
	a.start()
	plugin := deviceplugin.Start(t, a.dir, "camera.sock", "a=Healthy", "b=Healthy", "c=Healthy", "c=Healthy")
	plugin.MustRegister(camera)
	a.await(camera + ":{3 3 Healthy}")
	a.locked(func() { a.writes = 0 })
	plugin.Set("a=Healthy", "b=Unhealthy", "c=")
	a.await("{3 1 2 of 3 are unhealthy: b, c}")
	plugin.Kill()
	a.await("{3 0 " + notRunning)
	a.locked(func() {
		if a.writes > 0 {
			t.Errorf("changes of health made %d writes", a.writes)
		}
	})

	next := deviceplugin.Start(t, a.dir, "camera-2.sock", "a=Healthy", "b=Healthy")
	next.MustRegister(camera)
	a.await("{2 2 Healthy}")
	next.Set()
	a.await("{0 0 the device plugin finds no device}")
}

func TestAPluginThatIsReplacedHasNoMoreSay(t *testing.T) {
	a := newAgent(t)
	a.start()
	old := deviceplugin.Start(t, a.dir, "old.sock", "a=Healthy")
	old.MustRegister(camera)
	a.await("{1 1 Healthy}")
	next := deviceplugin.Start(t, a.dir, "new.sock", "a=Healthy", "b=Healthy")
	next.MustRegister(camera)
	old.Kill()
	a.await("{2 2 Healthy}")
	a.stop()
	if strings.Contains(a.log.String(), "does not answer") {
		t.Error(a.log.String())
	}
}

func TestARestartedAgentFindsItsPluginsAndForgetsOneThatWasRemoved(t *testing.T) {
	a := newAgent(t)
	a.start()
	plugin := deviceplugin.Start(t, a.dir, "camera.sock", "a=Healthy")
	plugin.MustRegister(camera)
	a.await("{1 1 Healthy}")
	a.stop()
	if got := Remembered(a)[camera]; got != (Resource{1, 0, notRunning}) {
		t.Errorf("until it answers: %v", got)
	}
	plugin.Set("a=Healthy", "b=Unhealthy")
	leaveDeadSocket(t, filepath.Join(a.dir, socketName))
	a.forgetAfter = 0
	a.start()
	a.await("{2 1 ")

	plugin.Kill()
	a.await("{2 0 ")
	if err := os.Remove(filepath.Join(a.dir, "camera.sock")); err != nil {
		t.Fatal(err)
	}
	a.await("map[]")
}

func leaveDeadSocket(t *testing.T, path string) {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if err != nil {
		t.Fatal(err)
	}
	listener.SetUnlinkOnClose(false)
	listener.Close()
}

func TestBadRegistrationsAreRefusedWithTheirCause(t *testing.T) {
	a := newAgent(t)
	a.start()
	plugin := deviceplugin.Start(t, a.dir, "p.sock")
	for i := range MaxResources {
		plugin.MustRegister(fmt.Sprint("example.com/r", i))
	}
	for want, request := range map[string]*api.RegisterRequest{
		"use v1beta1":                {Version: "v1alpha", Endpoint: "p.sock", ResourceName: camera},
		"not a valid resource name":  {Version: api.Version, Endpoint: "p.sock", ResourceName: "cpu"},
		`"../p.sock" is not`:         {Version: api.Version, Endpoint: "../p.sock", ResourceName: camera},
		`"" is not`:                  {Version: api.Version, ResourceName: camera},
		"32 resources, which is the": {Version: api.Version, Endpoint: "p.sock", ResourceName: camera},
	} {
		if err := plugin.Register(request); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAKubeletKeepsItsSocket(t *testing.T) {
	a := newAgent(t)
	a.start()
	deviceplugin.Start(t, a.dir, "camera.sock", "a=Healthy").MustRegister(camera)
	a.await("{1 1 Healthy}")

	// A kubelet that starts replaces whatever socket is there.
	path := filepath.Join(a.dir, socketName)
	kubelet, err := net.Listen("unix", path+".new")
	if err != nil {
		t.Fatal(err)
	}
	defer kubelet.Close()
	if err := os.Rename(path+".new", path); err != nil {
		t.Fatal(err)
	}
	its, _ := os.Lstat(path)
	a.await("is in use, perhaps by a kubelet")
	a.await("map[]")

	// And one that has stopped has left its files.
	state := filepath.Join(a.dir, "..", "cpu_manager_state")
	if err := os.WriteFile(state, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	a.await("delete its cpu_manager_state")
	kubelet.Close()
	a.stop()
	a.log.Reset()
	a.start()
	a.await("delete its cpu_manager_state")
	if now, err := os.Lstat(path); err != nil || !os.SameFile(now, its) {
		t.Fatalf("the kubelet's socket is gone: %v", err)
	}

	if err := os.Remove(state); err != nil {
		t.Fatal(err)
	}
	a.await("{1 1 Healthy}")
}
