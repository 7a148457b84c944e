package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/store"
)

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// bytesWritten is what the kernel has charged an agent for writes to storage.
func bytesWritten(t *testing.T, agent *stack.Agent) (n uint64) {
	t.Helper()
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/io", agent.Pid()))
	noError(t, err)
	_, rest, _ := bytes.Cut(text, []byte("\nwrite_bytes:"))
	_, err = fmt.Sscan(string(rest), &n)
	noError(t, err)
	return n
}

func awaitMore(agent *stack.Agent, records uint64) uplink.Status {
	until := agent.AwaitPending(0).Buffer.Produced + records
	return agent.Await("samples on", func(s uplink.Status) bool { return s.Buffer.Produced >= until })
}

// recordsOnDisk counts what a crash would leave, in a copy of the buffer.
func recordsOnDisk(t *testing.T, agent *stack.Agent) uint64 {
	t.Helper()
	dir := t.TempDir()
	files, _ := filepath.Glob(filepath.Join(agent.DataDir, "buffer.*"))
	for _, file := range files {
		content, _ := os.ReadFile(file) // it may just have been renamed
		noError(t, os.WriteFile(filepath.Join(dir, filepath.Base(file)), content, 0o600))
	}
	buffer, err := store.Open(dir, store.Options{})
	noError(t, err)
	defer buffer.Close()
	return buffer.Counts().Pending
}

func TestAKillSparesRecordsThatHaveWaited(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{})
	agent := s.StartAgent("a") // no bridge acks
	held := agent.AwaitPending(3).Buffer.Pending
	for recordsOnDisk(t, agent) < held {
		// Two seconds are the promise, and the rest is for a busy machine.
		if awaitMore(agent, 1).Buffer.Pending > held+15 {
			t.Fatalf("after 15 s, the disk has %d of the first %d records", recordsOnDisk(t, agent), held)
		}
	}
	agent.Kill()
	agent.Restart()
	if buffer := agent.AwaitPending(0).Buffer; buffer.Pending < held || buffer.Dropped > 0 {
		t.Errorf("%d records had waited, and the counts are %+v", held, buffer)
	}

	noError(t, agent.Stop())
	noError(t, os.WriteFile(filepath.Join(agent.DataDir, "keepalive"), []byte("30s"), 0o600))
	noError(t, sandbox.Start(t, sandbox.Build(t, "outvane-agent"), "--reset", "--data-dir", agent.DataDir).Wait())
	if left, _ := filepath.Glob(filepath.Join(agent.DataDir, "*")); len(left) > 0 {
		t.Errorf("--reset left %v", left)
	}
}

// Both intervals are a hundredth of their defaults, so each sample takes a write of its own.
func TestOfflineSamplesSpareTheFlash(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{})
	agent := s.StartAgent("a", "--interval", "100ms", "--commit-interval", "20ms")
	first, before := awaitMore(agent, 3).Buffer.Produced, bytesWritten(t, agent)
	samples := awaitMore(agent, 130).Buffer.Produced - first
	each := (bytesWritten(t, agent) - before) / samples
	if t.Logf("%d bytes a sample", each); each > 10_000 {
		t.Error("that is over 10,000")
	}
}

func TestNewNumbersAreNotWrittenAndNoTotalFalls(t *testing.T) {
	s := newStack(t)
	s.StartBridge()
	agent := s.StartAgent(named(s, "a"), "--commit-interval", "1h") // or a late ack would cause a write
	o := assignObject(t, s, "service", edgeServiceYAML, agent)
	o.reaches(`{}`, agent)
	agent.AwaitDrained()
	o.count(agent, 100)
	o.totals(t, 100)

	before := bytesWritten(t, agent)
	for n := 101; n <= 500; n++ {
		o.report(agent, `{"counters": {"frames": %d}, "metrics": {"fps": %[1]d}}`, n)
	}
	written := bytesWritten(t, agent) - before
	// The machine's own conditions may change meanwhile, which is a commit each.
	if t.Logf("%d bytes for 400 reports", written); written > 200_000 {
		t.Error("new numbers were written")
	}
	o.count(agent, 500)
	o.totals(t, 500)

	agent.Kill()
	agent.Restart()
	o.count(agent, 510) // the program has run on
	o.totals(t, 510)
	o.count(agent, 600)
	o.totals(t, 600)
	agent.Kill()
	agent.Restart()
	o.count(agent, 30) // and now it has not
	o.totals(t, 630)
}

// stallWrites takes a lease on the buffer, so that the kernel holds up whoever opens it to write, for 45 s at most.
func stallWrites(t *testing.T, agent *stack.Agent) (awaitStall, release func()) {
	t.Helper()
	file, err := os.Open(filepath.Join(agent.DataDir, "buffer.db"))
	noError(t, err)
	t.Cleanup(func() { file.Close() })
	sandbox.Eventually(t, "the buffer is not being written", func() error {
		_, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
		return err
	})
	awaitStall = func() {
		sandbox.Eventually(t, "a write is held up", func() error {
			if lease, err := unix.FcntlInt(file.Fd(), unix.F_GETLEASE, 0); lease != unix.F_UNLCK {
				return fmt.Errorf("the lease is %d: %w", lease, err)
			}
			return nil
		})
	}
	return awaitStall, func() { file.Close() }
}

func TestASlowDiskStallsOnlyWhatMustBeStored(t *testing.T) {
	s := newStack(t)
	s.StartBridge()
	agent := s.StartAgent(named(s, "a"), "--interval", "200ms")
	o := assignObject(t, s, "service", edgeServiceYAML, agent)
	o.reaches(`{}`, agent)
	o.report(agent, `{"status": {"phase": "Ready"}, "metrics": {"fps": 1}}`)
	o.shows(t, `status: {ready: 1}`)

	awaitStall, release := stallWrites(t, agent)
	promises := map[string]string{"/v1/reports/" + o.path() + "?source=other": `{"status": {"phase": "Failed"}}`, "/v1/resources/example.com/slow": `{"quantity": 1}`}
	stored := make(chan error, len(promises))
	for path, body := range promises {
		go func() {
			code, reply, err := agent.Try("PUT", path, body)
			if code != http.StatusOK {
				err = fmt.Errorf("%s: %d %s: %w", path, code, reply, err)
			}
			stored <- err
		}()
	}
	awaitStall()

	acked := agent.AwaitPending(0).Buffer.Acked
	agent.Await("has heartbeats acked", func(s uplink.Status) bool { return s.Buffer.Acked >= acked+10 })
	agent.Do("GET", "/v1/assignments?source=newcomer", "")
	o.report(agent, `{"status": {"phase": "Ready"}, "metrics": {"fps": 2}}`)
	o.shows(t, `status: {ready: 1, metrics: [{name: fps, sum: 2}]}`)
	if device, err := s.Device(agent.Name); err != nil || strings.Contains(fmt.Sprint(device.Status.Capacity), "example.com/slow") {
		t.Fatalf("the cluster shows a resource that is not stored: %v", err)
	}
	if len(stored) > 0 {
		t.Fatal("a call that promises to be stored did not wait for the disk, or all the others did")
	}

	release()
	for range promises {
		noError(t, <-stored)
	}
	o.shows(t, `status: {failed: 1}`)
}

func TestWhatCannotBeReadAtTheStartIsUnknown(t *testing.T) {
	s := newStack(t)
	s.StartBridge()
	agent := s.StartAgent(named(s, "a"))
	o := assignObject(t, s, "service", edgeServiceYAML, agent)
	o.reaches(`{}`, agent)
	agent.Link.Cut()
	agent.Do("PUT", "/v1/resources/example.com/kept", `{"quantity": 1}`)
	o.reportAs(agent, "quiet", readyReport)
	o.count(agent, 100, 200)
	noError(t, agent.Stop())

	// A link to itself fails each read, even for root.
	buffer := filepath.Join(agent.DataDir, "buffer.db")
	noError(t, os.Rename(buffer, buffer+".away"))
	noError(t, os.Symlink(buffer, buffer))
	agent.Restart()
	for _, path := range []string{"/v1/assignments", "/v1/assignments/" + o.path()} {
		if code, reply, err := agent.Try("GET", path, ""); code != http.StatusServiceUnavailable {
			t.Fatalf("%s: %d %s %v", path, code, reply, err)
		}
	}
	if code, reply, err := agent.Try("PUT", "/v1/reports/"+o.path(), `{"counters": {"frames": 5}}`); code != http.StatusInsufficientStorage {
		t.Fatalf("a report: %d %s %v", code, reply, err)
	}
	agent.Link.Restore()
	agent.AwaitDrained()
	o.reaches(`{}`, agent) // the bridge sends it again

	noError(t, os.Rename(buffer+".away", buffer))
	o.shows(t, `status: {ready: 1, metrics: [{name: frames, sum: 205}]}`)
	agent.Do("GET", "/v1/assignments", "")
	sandbox.Eventually(t, "the resource is back", func() error {
		device, err := s.Device(agent.Name)
		if err == nil && !strings.Contains(fmt.Sprint(device.Status.Capacity), "example.com/kept") {
			err = fmt.Errorf("the capacity is %v", device.Status.Capacity)
		}
		return err
	})
}

func TestProgramsThatWaitAreBounded(t *testing.T) {
	const limit, objects, objectBytes = 256, 5, 200_000
	s := newStack(t)
	s.StartBridge()
	agent := s.StartAgent(named(s, "a"))
	var o assignedObject
	for i := range objects {
		o = assignObject(t, s, fmt.Sprint("large", i), strings.Replace(edgeServiceYAML, "fps: 30", "model: "+strings.Repeat("x", objectBytes), 1), agent)
		o.reaches(`{}`, agent)
	}
	ask := func(tag string) net.Conn {
		conn, err := net.Dial("unix", agent.Socket)
		noError(t, err)
		t.Cleanup(func() { conn.Close() })
		fmt.Fprintf(conn, "GET /v1/assignments?wait=1h HTTP/1.0\r\nIf-None-Match: %s\r\n\r\n", tag)
		return conn
	}
	first, err := io.ReadAll(ask(`"none"`))
	noError(t, err)
	_, tag, _ := strings.Cut(string(first), "Etag: ")
	tag, _, _ = strings.Cut(tag, "\r")

	before := statusField(t, agent.Process, "VmHWM")
	answers := make(chan string, limit+1)
	for range limit + 1 {
		conn := ask(tag)
		go func() {
			head := make([]byte, len("HTTP/1.0 200"))
			_, _ = io.ReadFull(conn, head) // and no more, as by a program that hangs
			answers <- string(head)
		}()
	}
	sandbox.Eventually(t, "the one past the limit is refused", func() error {
		if len(answers) == 0 {
			return os.ErrNotExist
		}
		return nil
	})
	if answer := <-answers; answer != "HTTP/1.0 503" {
		t.Fatalf("the first answer is %s", answer)
	}
	_, err = o.client.Patch(t.Context(), o.name, types.MergePatchType, []byte(`{"spec": {"config": {"fps": 1}}}`), metav1.PatchOptions{})
	noError(t, err)
	for range limit {
		if answer := <-answers; answer != "HTTP/1.0 200" {
			t.Fatalf("a program that waited got %s", answer)
		}
	}
	grown := statusField(t, agent.Process, "VmHWM") - before
	if t.Logf("the agent grew by %d KiB", grown>>10); grown > 40<<20 {
		t.Error("that is over 40 MiB")
	}
}
