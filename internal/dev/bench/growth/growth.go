// Package growth measures the real programs at a usual size and at ten times that, and then far past their limits.
package growth

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
)

// Run prints both tables. A row that fails says why, and the others go on.
func Run(t sandbox.T, out io.Writer) {
	for _, program := range []string{"outvane-agent", "outvane-bridge", "outvane"} {
		sandbox.Build(t, program)
	}
	printSizes(t, out)
	printRefusals(t, out)
}

// alone stops all that measure has started, and returns its failure on one line. Only Ctrl-C fails t.
func alone(t sandbox.T, limit time.Duration, measure func(*sandbox.Scope)) (failure string) {
	lifetime := context.Background()
	if scope, ok := t.(*sandbox.Scope); ok {
		lifetime = scope.Context()
	}
	ctx, cancel := context.WithTimeout(lifetime, limit)
	defer cancel()
	err := sandbox.Run(ctx, os.Stderr, measure)
	if check(t, lifetime.Err()); err == nil {
		return ""
	}
	return fmt.Sprintf("FAILED: %.300s", strings.Join(strings.Fields(err.Error()), " "))
}

// newStack has a broker with no limit on a packet, so that whatever is sent reaches our programs.
func newStack(t sandbox.T) *stack.Stack {
	return &stack.Stack{T: t, Fleet: "default", Broker: sandbox.StartBroker(t, sandbox.BrokerOptions{})}
}

// awaitMetric waits until one of the bridge's counters has reached a value.
func awaitMetric(t sandbox.T, bridge *stack.Bridge, want int, name string, labels ...string) {
	sandbox.Eventually(t, name+" to rise", func() error {
		if !bridge.Running() {
			t.Fatalf("the bridge has ended: %v", bridge.Wait())
		}
		got, err := bridge.Metric("outvane_bridge_"+name, labels...)
		if err == nil && got < float64(want) {
			err = fmt.Errorf("it is %v, and not %d", got, want)
		}
		return err
	})
}

func check(t sandbox.T, err error) {
	if err != nil {
		t.Fatalf("%v", err)
	}
}
