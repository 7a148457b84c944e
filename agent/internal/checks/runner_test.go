package checks

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
	"go.yaml.in/yaml/v3"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestValidate(t *testing.T) {
	for text, want := range map[string]string{
		`[]`: "",
		`[{name: A, command: [true], timeout: 2s, period: 1m, failureThreshold: 3, gatesReady: true}]`: "",
		`[{name: A, http: "https://localhost/x"}, {name: B, socket: "unix:///x.sock"}]`:                "",
		`[{name: A, socket: "[::1]:80"}, {name: B, socket: "tcp://localhost:80"}]`:                     "",

		`[{name: camera, socket: /x}]`:                   "checks[0].name",
		`[{name: GPUFault, socket: /x}]`:                 "checks[0].name: GPUFault is a built-in",
		`[{name: Ready, socket: /x}]`:                    "checks[0].name: Ready is a built-in",
		`[{name: A, socket: /x}, {name: A, socket: /y}]`: "checks[1].name: A is used twice",
		`[{name: A}]`: "checks[0].command, http, socket",
		`[{name: A, socket: /x, command: [true]}]`:      "checks[0].command, http, socket",
		`[{name: A, command: [""]}]`:                    "checks[0].command:",
		`[{name: A, http: "localhost:80/x"}]`:           "checks[0].http",
		`[{name: A, socket: x.sock}]`:                   "checks[0].socket",
		`[{name: A, socket: "http://localhost:80"}]`:    "checks[0].socket",
		`[{name: A, socket: /x, timeout: -1s}]`:         "checks[0].timeout",
		`[{name: A, socket: /x, period: 1ms}]`:          "checks[0].period",
		`[{name: A, socket: /x, failureThreshold: -1}]`: "checks[0].failureThreshold",

		"[" + strings.Repeat("{},", 33) + "]": "checks: there are 33",
	} {
		var configs []Config
		if err := yaml.Unmarshal([]byte(text), &configs); err != nil {
			t.Fatal(err)
		}
		wantError(t, text, Validate(configs, []string{"GPUFault"}), want)
	}
	wantError(t, "no runtime", ValidateRuntime(""), "")
	wantError(t, "runtime by name", ValidateRuntime("docker"), "containerRuntime:")
}

// wantError expects an error that contains want, or none if want is empty.
func wantError(t *testing.T, what string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got %v, want %q", what, err, want)
	}
}

func start(t *testing.T, r *Runner) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		r.Run(t.Context())
	}()
	t.Cleanup(func() { <-done })
}

func TestFailureThreshold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var changes atomic.Int32
		outcomes := make(chan error)
		r := New(nil, "", func() { changes.Add(1) })
		r.add(Config{Name: "A", FailureThreshold: 2}, func(context.Context) error { return <-outcomes })
		if !r.Results()[0].Pending {
			t.Error("a check has a result before it ran")
		}
		start(t, r)
		down := errors.New("down")
		for i, step := range []struct {
			outcome, want error
			changes       int32
		}{{down, down, 1}, {nil, nil, 2}, {down, nil, 2}, {nil, nil, 2}, {down, nil, 2}, {down, down, 3}, {down, down, 3}, {nil, nil, 4}} {
			began := time.Now()
			outcomes <- step.outcome
			synctest.Wait()
			if got := r.Results()[0]; got.Pending || !errors.Is(got.Err, step.want) || changes.Load() != step.changes {
				t.Errorf("try %d: %+v after %d changes", i, got, changes.Load())
			}
			if pause := time.Since(began); i > 0 && pause != defaultPeriod {
				t.Errorf("try %d came after %s", i, pause)
			}
		}
	})
}

func TestStuckCheckFailsAloneAndOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tries atomic.Int32
		release := make(chan struct{})
		r := New(nil, "", func() {})
		r.add(Config{Name: "Stuck"}, func(context.Context) error { tries.Add(1); <-release; return nil })
		r.add(Config{Name: "Slow"}, func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() })
		r.add(Config{Name: "Passing"}, func(context.Context) error { return nil })
		start(t, r)
		time.Sleep(time.Hour)
		for i, want := range []string{"cannot be stopped", "no answer within 5s", ""} {
			wantError(t, r.Results()[i].Name, r.Results()[i].Err, want)
		}
		if tries.Load() != 1 {
			t.Errorf("%d stuck tries piled up", tries.Load())
		}
		close(release)
		time.Sleep(time.Minute)
		wantError(t, "released", r.Results()[0].Err, "")
	})
}
