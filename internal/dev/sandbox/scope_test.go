package sandbox

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func TestCleanupsRunHoweverTheBodyEnds(t *testing.T) {
	never := func() error { return errors.New("not yet") }
	for name, tc := range map[string]struct {
		end    func(*Scope)
		want   string
		failed bool
	}{
		"return": {end: func(*Scope) {}},
		"fatal":  {end: func(s *Scope) { s.Fatalf("broke %d", 1) }, want: "broke 1", failed: true},
		"panic":  {end: func(*Scope) { panic("oops") }, want: "panic: oops", failed: true},
		"no tool": {
			end:  func(s *Scope) { Tool(s, "no-such-tool") },
			want: "run `make tools`", failed: true,
		},
		"no program": {
			end:  func(s *Scope) { Build(s, "no-such-program") },
			want: "building no-such-program", failed: true,
		},
		"server refuses to start": {
			end:  func(s *Scope) { StartBroker(s, BrokerOptions{Config: "nonsense 1"}) },
			want: `Unknown configuration variable`, failed: true,
		},
		"Ctrl-C": {
			end: func(s *Scope) {
				must(s, syscall.Kill(os.Getpid(), syscall.SIGINT))
				Eventually(s, "ever", never)
			},
			want: context.Canceled.Error(),
		},
	} {
		t.Run(name, func(t *testing.T) {
			var (
				out   strings.Builder
				order []int
				dir   string
				child *Process
			)
			err := Run(t.Context(), &out, func(s *Scope) {
				s.Cleanup(func() { order = append(order, 2) })
				s.Cleanup(func() { order = append(order, 1) })
				dir = s.TempDir()
				child = Start(s, "sh", "-c", `printf 'last %s\n' words; exec sleep 600`)
				child.AwaitLog("last words")
				tc.end(s)
			})
			if (err == nil) != (tc.want == "") || err != nil && !strings.Contains(err.Error(), tc.want) {
				t.Errorf("Run gave %v, want %q", err, tc.want)
			}
			if _, err := os.Stat(dir); err == nil || child.Running() || !slices.Equal(order, []int{1, 2}) {
				t.Errorf("directory: %v; child running: %v; cleanups: %v", err, child.Running(), order)
			}
			if shown := strings.Contains(out.String(), "last words"); shown != tc.failed {
				t.Errorf("log shown: %v, want %v", shown, tc.failed)
			}
		})
	}
}
