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
	nvmlDetectPeriod  = 10 * time.Second // between checks for a driver
	nvmlStartTimeout  = time.Minute      // waking several cold GPUs takes many seconds
	nvmlAnswerTimeout = 10 * time.Second
	nvmlMinBackoff    = time.Second
	nvmlMaxBackoff    = 5 * time.Minute
)

var errNoNVML = errors.New("there is an NVIDIA GPU or driver but no libnvidia-ml.so.1; " +
	"install the driver's libraries, or in a container use the NVIDIA runtime")

// `gpus` and `gpuFault`, and the inventory's `gpus`, from NVIDIA's NVML through `outvane-nvml`.
func init() { register[nvmlCollector]("nvml", eachSample) }

// An nvmlCollector runs outvane-nvml. Each sample moves it one step, so it
// needs no timers, and no step waits for longer than half the timeout.
type nvmlCollector struct {
	mu             sync.Mutex // between read and stop
	host           *host
	driverlessCard *bool
	stopped        bool
	process        *nvmlProcess // nil while none is in use
	killed         *nvmlProcess // the previous process, which must end before another starts
	started        time.Time
	asked          time.Time // when the unanswered request was sent; zero when there is none
	answered       bool      // by this process, at least once
	slow           bool      // read does not wait for the process, so its answers are one sample old
	retry          time.Time
	backoff        time.Duration
	gpus           gpuList
	err            error // for the log
}

func (n *nvmlCollector) read(h *host, s *snapshot) error {
	if h.NVMLHelper == "off" {
		return nil
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.host = h
	now := h.now()
	if n.process == nil && !n.stopped && !now.Before(n.retry) {
		n.start(now)
	}
	if n.process != nil {
		n.poll(now)
	}
	n.gpus.writeTo(s)
	return n.err
}

// hasCard reports whether there is an NVIDIA card with no driver. It scans the PCI bus only once.
func (n *nvmlCollector) hasCard() bool {
	if n.driverlessCard == nil {
		n.driverlessCard = new(hasDriverlessCard(n.host))
	}
	return *n.driverlessCard
}

func (n *nvmlCollector) start(now time.Time) {
	if n.killed != nil && !n.killed.gone() {
		return
	}
	h := n.host
	if !n.gpus.known() && !exists(h.procPath("driver/nvidia")) && !exists(h.sysPath("module/nvidia")) && !n.hasCard() {
		n.retry, n.err, n.gpus = now.Add(nvmlDetectPeriod), nil, gpuList{}
		return
	}
	path, err := findNVMLProgram(h.NVMLHelper)
	if err == nil {
		n.process, err = startNVMLProcess(path)
	}
	if err != nil {
		n.notInstalled(now, fmt.Errorf("NVIDIA GPUs are read by %s; install it beside the agent: %w", nvmlProgram, err))
		return
	}
	n.started, n.asked, n.answered = now, time.Time{}, false
}

func (n *nvmlCollector) poll(now time.Time) {
	var wait time.Duration
	if n.asked.IsZero() {
		n.ask(now)
		if !n.slow {
			wait = n.host.Timeout / 2
		}
	}
	a, answered, err := n.process.await(wait)
	limit := nvmlStartTimeout
	if n.answered {
		limit = nvmlAnswerTimeout
	}
	switch {
	case err != nil:
		n.fail(now, err)
	case !answered && now.Sub(n.asked) >= limit:
		n.fail(now, fmt.Errorf("NVML did not answer within %v", limit))
	case !answered:
		n.slow = true
	case a.NoLibrary:
		n.notInstalled(now, errNoNVML)
	case a.Fault != "":
		n.fail(now, errors.New(a.Fault))
	default:
		n.accept(now, a)
	}
}

func (n *nvmlCollector) accept(now time.Time, a gpuwire.Answer) {
	n.gpus.update(a)
	n.err, n.answered, n.asked = nil, true, time.Time{}
	n.slow = n.slow && a.Took > n.host.Timeout/4
	if now.Sub(n.started) >= nvmlMaxBackoff {
		n.backoff = 0
		if n.gpus.incomplete() { // only a new process finds a GPU that has come back
			n.kill()
			return
		}
	}
	if n.slow {
		n.ask(now) // so that the next sample finds its answer waiting
	}
}

func (n *nvmlCollector) ask(now time.Time) {
	n.process.ask()
	n.asked = now
}

// notInstalled handles a missing library or helper, which counts as a GPU fault only if GPUs were being read.
func (n *nvmlCollector) notInstalled(now time.Time, err error) {
	n.fail(now, err)
	if !n.gpus.known() {
		n.gpus = gpuList{}
	}
}

func (n *nvmlCollector) fail(now time.Time, err error) {
	n.kill()
	n.err, n.gpus.fault = err, clean(err.Error())
	n.backoff = min(max(2*n.backoff, nvmlMinBackoff), nvmlMaxBackoff)
	n.retry = now.Add(n.backoff)
}

func (n *nvmlCollector) kill() {
	if n.process != nil {
		n.process.kill()
		n.killed, n.process = n.process, nil
	}
}

// stop ends the process, and waits a while for it to go.
func (n *nvmlCollector) stop() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.stopped = true
	n.kill()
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
	for _, dir := range entries(h.sysPath("bus/pci/devices"), "*") {
		if h.files.text(dir+"/vendor") == "0x10de" && strings.HasPrefix(h.files.text(dir+"/class"), "0x03") && !exists(dir+"/driver") {
			return true
		}
	}
	return false
}
