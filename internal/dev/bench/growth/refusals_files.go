package growth

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/outvane/outvane/internal/dev/sandbox"
)

// file makes an input, and returns its path.
type file func(sandbox.T) string

// hugeFile is sparse, and stands for a wrong path, such as that of a disk image.
func hugeFile(t sandbox.T) string {
	path := sandbox.WriteFile(t, "huge", "")
	check(t, os.Truncate(path, 1<<30))
	return path
}

func fileOf(text func() string) file {
	return func(t sandbox.T) string { return sandbox.WriteFile(t, "input", text()) }
}

// fileRefusals are timed from a program's start to its exit.
func fileRefusals(t sandbox.T) []refusal {
	capped := filepath.Join(t.TempDir(), "capped")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", capped, "./internal/dev/bench/growth/capped")
	build.Dir, build.Env = sandbox.Root(t), append(build.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building capped: %v\n%s", err, out)
	}
	// The input's path is the last argument.
	run := func(program string, bytes uint64, args ...string) func(file, string) func(*sandbox.Scope) outcome {
		return func(input file, want string) func(*sandbox.Scope) outcome {
			return func(s *sandbox.Scope) outcome {
				command := sandbox.Command{Path: capped, Args: append([]string{fmt.Sprint(bytes), sandbox.Build(s, program)}, args...), Dir: s.TempDir()}
				if command.Args = append(command.Args, input(s)); program == "outvane" && args[0] == "enroll" {
					_, err := sandbox.Command{Path: sandbox.Build(s, program), Args: []string{"init", "--host", "localhost"}, Dir: command.Dir}.Output(s)
					check(s, err)
				}
				o := runCapped(s, command, want)
				o.program, o.cap = strings.Replace(strings.TrimPrefix(program, "outvane-"), "outvane", "tool", 1), bytes
				return o
			}
		}
	}
	const checkOnly, broker = "--check-config", "--broker=mqtt://127.0.0.1"
	agentConfig, bundle := run("outvane-agent", agentCap, checkOnly, "--config"), run("outvane-agent", agentCap, checkOnly, "--bundle")
	rules := run("outvane-bridge", bridgeCap, checkOnly, broker, "--kubernetes=false", "--rule-files")
	list := run("outvane", toolCap, "enroll", "--from")
	sameKey := fileOf(func() string { return strings.Repeat("groups: []\n", 50_000) })
	return []refusal{
		{"A config file, 8 MiB", "1 GiB", agentConfig(hugeFile, "over 8 MiB")},
		{"A config file, 8 MiB", "1 GiB", run("outvane-bridge", bridgeCap, checkOnly, "--config")(hugeFile, "over 8 MiB")},
		{"250,000 items of YAML", "A list of 3,000,000", agentConfig(fileOf(func() string { return "mounts: [" + strings.Repeat("a,", 3_000_000) + "]" }), "250000 keys and items")},
		{"2,000 keys in a map", "100,000", agentConfig(fileOf(func() string { return numbered("key%d: 1\n", 100_000) }), "2000 keys")},
		{"A CA file, 8 MiB", "1 GiB", run("outvane-agent", agentCap, checkOnly, "--broker=mqtts://127.0.0.1", "--ca-file")(hugeFile, "over 8 MiB")},
		{"A bundle, 8 MiB", "1 GiB", bundle(hugeFile, "over 8 MiB")},
		{"A rule file, 8 MiB", "1 GiB", rules(hugeFile, "over 8 MiB")},
		{"2,000 keys in a map", "A rule file with one key 50,000 times", rules(sameKey, "2000 keys")},
		{"A list of devices, 32 MiB", "1 GiB", list(hugeFile, "over 32 MiB")},
		{"100,000 devices in a list", "1,000,000", list(fileOf(func() string { return numbered("device-%d\n", 1_000_000) }), "100000 devices")},
	}
}

func runCapped(t sandbox.T, command sandbox.Command, want string) (o outcome) {
	out, err := command.Output(t)
	check(t, err)
	last := strings.LastIndexByte(out, '\n')
	var code int
	_, err = fmt.Sscan(out[last+1:], &code, &o.took, &o.peakMiB)
	check(t, err)
	if code == 0 || !strings.Contains(out[:last], want) {
		t.Fatalf("it exits with %d, and does not say %q: %s", code, want, out[:last])
	}
	o.peakMiB /= 1024
	return o
}
