package hw

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/outvane/outvane/hw/internal/gpuwire"
)

const (
	nvmlLookPeriod  = 10 * time.Second // between looks for a driver
	nvmlStartLimit  = time.Minute      // waking several cold GPUs takes many seconds
	nvmlAnswerLimit = 10 * time.Second
	nvmlMinBackoff  = time.Second
	nvmlMaxBackoff  = 5 * time.Minute
)

var errNoNVML = errors.New("there is an NVIDIA GPU or driver but no libnvidia-ml.so.1; " +
	"install the driver's libraries, or in a container use the NVIDIA runtime")

// An nvmlSupervisor runs outvane-nvml. Each sample moves it one step, so it
// needs no timers, and no step waits for longer than half the timeout.
type nvmlSupervisor struct {
	host    *host
	hasCard func() bool

	mu       sync.Mutex // between step and stop
	stopped  bool
	process  *nvmlProcess // nil while none is in use
	killed   *nvmlProcess // the one before, which must end before another starts
	started  time.Time
	asked    time.Time // of the open question; zero when there is none
	answered bool      // by this process, at least once
	slow     bool      // it is not waited for, and its answers are a sample old
	retry    time.Time
	backoff  time.Duration
	gpus     gpuRoster
	err      error // for the log
}

func nvmlProbe(h *host) probe {
	if h.NVMLHelper == "off" {
		return func() (result, error) { return nil, nil }
	}
	n := &nvmlSupervisor{host: h, hasCard: sync.OnceValue(func() bool { return hasDriverlessCard(h) })}
	h.onClose = append(h.onClose, n.stop)
	return n.step
}

func (n *nvmlSupervisor) step() (result, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	now := n.host.now()
	if n.process == nil && !n.stopped && !now.Before(n.retry) {
		n.start(now)
	}
	if n.process != nil {
		n.converse(now)
	}
	return n.gpus.take(), n.err
}

func (n *nvmlSupervisor) start(now time.Time) {
	if n.killed != nil && !n.killed.gone() {
		return
	}
	h := n.host
	if !n.gpus.known() && !exists(h.proc("driver/nvidia")) && !exists(h.sys("module/nvidia")) && !n.hasCard() {
		n.retry, n.err, n.gpus = now.Add(nvmlLookPeriod), nil, gpuRoster{}
		return
	}
	path, err := findNVMLProgram(h.NVMLHelper)
	if err == nil {
		n.process, err = startNVMLProcess(path)
	}
	if err != nil {
		n.unequipped(now, fmt.Errorf("NVIDIA GPUs are read by %s; install it beside the agent: %w", nvmlProgram, err))
		return
	}
	n.started, n.asked, n.answered = now, time.Time{}, false
}

func (n *nvmlSupervisor) converse(now time.Time) {
	var wait time.Duration
	if n.asked.IsZero() {
		n.ask(now)
		if !n.slow {
			wait = n.host.Timeout / 2
		}
	}
	a, answered, err := n.process.await(wait)
	limit := nvmlStartLimit
	if n.answered {
		limit = nvmlAnswerLimit
	}
	switch {
	case err != nil:
		n.fail(now, err)
	case !answered && now.Sub(n.asked) >= limit:
		n.fail(now, fmt.Errorf("NVML did not answer within %v", limit))
	case !answered:
		n.slow = true
	case a.NoLibrary:
		n.unequipped(now, errNoNVML)
	case a.Fault != "":
		n.fail(now, errors.New(a.Fault))
	default:
		n.accept(now, a)
	}
}

func (n *nvmlSupervisor) accept(now time.Time, a gpuwire.Answer) {
	n.gpus.update(a)
	n.err, n.answered, n.asked = nil, true, time.Time{}
	n.slow = n.slow && a.Took > n.host.Timeout/4
	if now.Sub(n.started) >= nvmlMaxBackoff {
		n.backoff = 0
		if n.gpus.wanting() { // only a new process finds a GPU that has come back
			n.retire()
			return
		}
	}
	if n.slow {
		n.ask(now) // so that the next sample finds its answer waiting
	}
}

func (n *nvmlSupervisor) ask(now time.Time) {
	n.process.ask()
	n.asked = now
}

// unequipped is for missing software, which is a fault only if GPUs were being read.
func (n *nvmlSupervisor) unequipped(now time.Time, err error) {
	n.fail(now, err)
	if !n.gpus.known() {
		n.gpus = gpuRoster{}
	}
}

func (n *nvmlSupervisor) fail(now time.Time, err error) {
	n.retire()
	n.err, n.gpus.fault = err, clean(err.Error())
	n.backoff = min(max(2*n.backoff, nvmlMinBackoff), nvmlMaxBackoff)
	n.retry = now.Add(n.backoff)
}

func (n *nvmlSupervisor) retire() {
	if n.process != nil {
		n.process.kill()
		n.killed, n.process = n.process, nil
	}
}

// stop ends the process, and waits a while for it to go.
func (n *nvmlSupervisor) stop() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.stopped = true
	n.retire()
	if n.killed != nil {
		select {
		case <-n.killed.exited:
		case <-time.After(n.host.Timeout):
		}
	}
}

// hasDriverlessCard reports whether an NVIDIA GPU on the PCI bus has no driver
// at all, as after a kernel upgrade that left the module behind.
func hasDriverlessCard(h *host) bool {
	for _, dir := range entries(h.sys("bus/pci/devices"), "*") {
		if h.files.text(dir+"/vendor") == "0x10de" && strings.HasPrefix(h.files.text(dir+"/class"), "0x03") && !exists(dir+"/driver") {
			return true
		}
	}
	return false
}
